"""What can be named in a home, read as Home Assistant's own conversation agent reads it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hassil import parse_sentence
from hassil.parser import ParseError
from home_assistant_intents import get_intents

from rtavsr.daemon.home_assistant.api import HomeAssistantApi
from rtavsr.decoding.grammar import Grammar
from rtavsr.decoding.grammar.home_assistant import ListValue, grammar_from_intents
from rtavsr.model.model import Model

TRIGGER_INTENT = "SentenceTrigger"

Record = dict[str, Any]  # a state, or an entry of a registry


@dataclass(frozen=True)
class Home:
    lists: dict[str, list[ListValue]]  # name, area and floor
    triggers: list[str]  # the sentences that start automations

    def grammar(self, model: Model) -> Grammar:
        intents = get_intents("en") or {}
        if triggers := list(filter(_is_plain_template, self.triggers)):
            intents["intents"][TRIGGER_INTENT] = {"data": [{"sentences": triggers}]}
        return grammar_from_intents(
            intents,
            self.lists,
            context={"area": ""},  # Home Assistant knows where its satellite is, and we need not
            known=model.words,
            bare=[TRIGGER_INTENT],  # with "please" added, it would not match there
            name="Home Assistant",
        )


async def read_home(api: HomeAssistantApi) -> Home:
    exposure = (await api.call("homeassistant/expose_entity/list"))["exposed_entities"]
    states = {
        state["entity_id"]: state
        for state in await api.call("get_states")
        if exposure.get(state["entity_id"], {}).get("conversation")
    }
    entries = await api.call("config/entity_registry/get_entries", entity_ids=list(states))
    devices = {device["id"]: device for device in await api.call("config/device_registry/list")}
    lists: dict[str, list[ListValue]] = {"name": []}
    for entity, state in sorted(states.items()):
        context = {"domain": entity.partition(".")[0]}
        if device_class := state["attributes"].get("device_class"):
            context["device_class"] = device_class
        names = _entity_names(state, entries.get(entity) or {}, devices)
        lists["name"] += (ListValue(name, name, context) for name in _distinct(names))
    for kind in ("area", "floor"):
        lists[kind] = [
            ListValue(said, place["name"])
            for place in await api.call(f"config/{kind}_registry/list")
            for said in _distinct([place["name"], *sorted(place["aliases"])])
        ]
    triggers = (await api.call("conversation/sentences/list"))["trigger_sentences"]
    return Home(lists, sorted(triggers))


def _entity_names(state: Record, entry: Record, devices: dict[str, Record]) -> list[str]:
    """Among the aliases, null stands for the entity's own name, which users can turn off."""
    aliases = entry.get("aliases") or []
    if "next_name_part" in entry:
        own = " ".join(reversed(list(_name_parts(entry, devices))))
        return [own if alias is None else alias for alias in aliases]
    # An older release, or an entity without an entry in the registry.
    object_id = state["entity_id"].partition(".")[2].replace("_", " ")
    return [str(state["attributes"].get("friendly_name") or object_id), *filter(None, aliases)]


def _name_parts(entry: Record, devices: dict[str, Record]) -> Iterator[str]:
    """Last first: the entity's name, then its owners' up to one that has an area of its own."""
    yield entry.get("name") or entry.get("original_name") or ""
    for part in ("device", "parent_device"):
        if entry.get("next_name_part") == part:
            entry = devices.get(entry[f"{part}_id"], {})
            yield entry.get("name_by_user") or entry.get("name") or ""


def _distinct(names: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, names))))


def _is_plain_template(sentence: str) -> bool:
    """In a trigger, a list is a wildcard. One bad trigger must not cost the whole grammar."""
    try:
        parse_sentence(sentence)
    except ParseError:
        return False
    return "{" not in sentence and "<" not in sentence
