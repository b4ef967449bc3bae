"""How well pronunciations are guessed, and what large grammars cost.

python -m benchmarks.grammars
"""

from benchmarks.measuring import print_heading, print_row, timed
from exporters.guesser import entries
from rtavsr.decoding.grammar.guesser import guess


def guessing() -> None:
    words = entries(held_out=True)
    seconds, guesses = timed(lambda: [guess(word) for word, _ in words])
    right = [[way in said for way in ways] for ways, (_, said) in zip(guesses, words, strict=True)]
    shares = (f"{sum(any(row[:n]) for row in right) / len(words):.1%}" for n in (1, 2))
    print_heading("held-out words", "first guess right", "either guess right", "ms a word")
    print_row([len(words), *shares, f"{1000 * seconds / len(words):.1f}"])


if __name__ == "__main__":
    guessing()
