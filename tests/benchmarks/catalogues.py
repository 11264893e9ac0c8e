"""Made-up catalogues of any size, whose pages differ in little but a name and a number."""

import numpy as np

SYLLABLES = [
    "al",
    "bor",
    "cas",
    "del",
    "en",
    "fir",
    "gal",
    "hal",
    "is",
    "jun",
    "kor",
    "lum",
    "mar",
    "nor",
    "os",
    "pel",
]
KINDS = ["kettle", "lamp", "tent", "backpack", "chair", "blender", "jacket", "speaker"]
ASKED = [
    "How much is the {}?",
    "how heavy is the {}",
    "What's the warranty on the {}?",
    "Tell me about the {}",
]
UNANSWERED = [
    "Are you hiring?",
    "Who painted the Mona Lisa?",
    "Is there parking?",
    "How do I reset my password?",
]
CATALOGUES = {
    "50 terse product pages": {"size": 50, "terse": True},
    "5,000 product pages": {"size": 5000, "terse": False},
    "5,000 terse product pages": {"size": 5000, "terse": True},
    "The same, asked by item number": {"size": 5000, "terse": True, "by_number": True},
}


def catalogue(size, *, terse, by_number=False, questions=48):
    """Its files by name, and its questions."""
    rng, files, asked = np.random.default_rng(0), {}, []
    for place, number in enumerate(rng.permutation(len(SYLLABLES) ** 4)[:size].tolist()):
        name = "".join(SYLLABLES[number >> shift & 15] for shift in (0, 4, 8, 12)).title()
        kind, code = KINDS[place % len(KINDS)], f"{name[:2].upper()}-{number:05}"
        price, kilos, years = rng.integers(10, 300), rng.integers(1, 9), rng.integers(2, 6)
        page = f"{code}. £{price}, {kilos} kg."
        if not terse:
            page = (
                f"The {name} is a sturdy {kind} for everyday use, with the item number {code}. It costs £{price} "
                f"and weighs {kilos} kg. It has a warranty of {years} years, and ships within two days."
            )
        files[name] = f"# {name} {kind}\n{page}"
        subject = code.replace("-", ("", " ")[place % 2]).lower() if by_number else f"{name} {kind}"
        asked.append((ASKED[place % len(ASKED)].format(subject), "answerable", [name]))
    asked = [*asked[:questions], *((text, "unanswerable", []) for text in UNANSWERED)]
    return files, [{"history": [], "text": t, "label": label, "passages": right} for t, label, right in asked]
