"""What the dictionary, which is American and careful, leaves out: British and weak forms."""

import re

from rtavsr.decoding.grammar.dictionary import Phones, without_stress


def _table(text: str) -> dict[str, Phones]:
    entries = (entry.split() for entry in text.split(","))
    return {word: tuple(phones) for word, *phones in entries}


_BRITISH = _table("""
    address AX D R EH S, adult AE D AH L T, advertisement AX D V ER T IH S M AX N T,
    aluminium AE L Y AX M IH N IY AX M, amen AA M EH N, apricot EY P R IH K AA T,
    ballet B AE L EY, basil B AE Z AX L, because B IH K AA Z, been B IY N, beta B IY T AX,
    clerk K L AA K, data D AA T AX, depot D EH P OW, docile D OW S AY L, either AY DH AX,
    february F EH B R AX R IY, fillet F IH L IH T, fragile F R AE JH AY L, from F R AA M,
    garage G AE R IH JH, h HH EY CH, herb HH ER B, hostile HH AA S T AY L,
    january JH AE N Y UH R IY, laboratory L AX B AA R AX T R IY, leisure L EH ZH AX,
    lever L IY V AX, library L AY B R IY, lieutenant L EH F T EH N AX N T, missile M IH S AY L,
    mobile M OW B AY L, multi M AH L T IY, neither N AY DH AX, of AA V,
    oregano AA R IH G AA N OW, pasta P AE S T AX, privacy P R IH V AX S IY,
    process P R OW S EH S, progress P R OW G R EH S, route R UW T, router R UW T AX,
    schedule SH EH JH UW L, semi S EH M IY, tomato T AX M AA T OW, tomatoes T AX M AA T OW Z,
    vase V AA Z, vitamin V IH T AX M IH N, what W AA T, what's W AA T S, yoghurt Y AA G AX T,
    yogurt Y AA G AX T, z Z EH D, zebra Z EH B R AX
""")
_WEAK = _table("""
    am AX M, as AX Z, at AX T, but B AX T, could K AX D, do D AX, does D AX Z, from F R AX M,
    had HH AX D, has HH AX Z, have HH AX V, me M IH, must M AX S T, of AX V, shall SH AX L,
    should SH AX D, some S AX M, than DH AX N, that DH AX T, uh AX, us AX S,
    w D AH B AX Y UW,
    would W AX D, you Y AX, your Y ER, and AX N
""")
# Words that have the vowel of "father" in the south of England.
_BATH = re.compile(
    "advan[ct]|after|answer|aunt|ban(?=ana)|[bcfmt]ask|^ask|bath|blast|branch|brass|calf|can't"
    "|cast|chance|chant|class(?!ic)|(com|de)mand|[rh]aft|dance|dancing|france"
    "|[fmv]ast|^last|^past(?!a)|plaster|glance|glass|gra(nt|ph$|sp|ss)|hal[fv]|laugh|nasty"
    "|pass(?!en|i[ov])|path(s|way)?$|plant|rasp|rather|[sx]ample|staff"
)
_BATH_VOWEL = re.compile(r"AE(?=[12] (F|V|TH|DH|S|Z|N|M P)\b)")
_LONG_U = re.compile("[tdn](ew|eu|u[^aeiou]?[aeiouy])")  # "new", "tune", "Tuesday"
_NO_VOWEL_NEXT = r"(?! [AEIOU])"


def british(word: str, marked: str) -> tuple[Phones, ...]:
    """British forms of `marked`, which is phones with the dictionary's marks of stress."""
    listed = _BRITISH.get(word)
    if not listed and word.endswith("s") and len(word) > 4 and word[:-1] in _BRITISH:
        listed = with_s(_BRITISH[word[:-1]])
    if _LONG_U.search(word):
        marked = re.sub(r"\b([TDN]) (?=UW[12])", r"\1 Y ", marked)
    marked = re.sub(rf"\b(IH|IY|EH|UH|AY|AW)\d? R\b{_NO_VOWEL_NEXT}", r"\1 AX", marked)
    marked = re.sub(rf" R\b{_NO_VOWEL_NEXT}", "", marked)
    marked = re.sub(rf"ER0{_NO_VOWEL_NEXT}", "AX", marked)
    southern = _BATH_VOWEL.sub("AA", marked) if _BATH.search(word) else marked
    ruled = without_stress(southern.split()), without_stress(marked.split())
    return (listed, *ruled) if listed else ruled


def weak_forms(word: str) -> tuple[Phones, ...]:
    return (_WEAK[word],) if word in _WEAK else ()


def with_s(phones: Phones) -> Phones:
    """The plural or possessive."""
    if phones[-1] in ("S", "Z", "SH", "ZH", "CH", "JH"):
        return (*phones, "IH", "Z")
    return (*phones, "S" if phones[-1] in ("P", "T", "K", "F", "TH") else "Z")
