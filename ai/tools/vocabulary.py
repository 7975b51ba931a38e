"""The English that a search for tools understands beyond the words of the site's own API."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


FILLERS = _words(
    "a about an and any api are as at be by can do does for from has have i in into is it its me my of on "
    "or our out please that the their them there these this to up us was we were with"
)
MANY = _words("bulk many several multiple batch once all every these dozen dozens")

_VERBS = {
    "list": "list show find search which what who where how count look lookup browse query check see",
    "read": "get read retrieve fetch view detail details inspect describe open info",
    "create": "create add new make register write record connect allocate reserve define provision post log "
    "book document schedule upload submit install onboard claim setup leave generate issue grab invite",
    "change": "change update edit modify rename set mark move assign disable enable deactivate activate "
    "patch fix correct adjust increase decrease attach put switch reassign unassign replace relabel "
    "resize grow shrink raise lower bump extend turn toggle give flag transfer",
    "delete": "delete remove destroy drop erase discard disconnect release purge rid revoke retire unplug "
    "wipe clear clean tear scrap",
}
ACTIONS = {verb: action for action, verbs in _VERBS.items() for verb in verbs.split()}
TWO_WORD_VERBS = {
    "set up": "setup",
    "spin up": "setup",
    "bring up": "setup",
    "pull up": "get",
    "get rid": "rid",
}

# A search for any word of a group also finds the group's first word, and the reverse.
_ALIKE = (
    "available free unused spare next empty vacant",
    "change history audit changelog edits modified",
    "user account login person people",
    "customer client tenant buyer",
    "tenant customer client",
    "provider supplier vendor carrier",
    "manufacturer vendor maker brand",
    "device server router switch firewall host appliance equipment hardware",
    "site office datacenter campus facility branch",
    "location room floor place",
    "token key credential",
    "journal note comment diary",
    "tag label",
    "type model kind",
    "group team",
    "permission right access privilege",
    "job task",
    "trace follow track",
    "contact person people",
    "wireless wifi radio",
    "disk drive volume storage",
    "cable cord wire",
    "interface port",
    "prefix subnet network",
    "image photo picture",
    "invoice bill",
    "product item article",
    "ticket issue case",
)


def alike() -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for first, *others in map(str.split, _ALIKE):
        for other in others:
            found.setdefault(other, set()).add(first)
            found.setdefault(first, set()).add(other)
    return found
