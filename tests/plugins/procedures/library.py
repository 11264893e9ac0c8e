"""A lending library's agent: its tools, a model that follows a script, and transcripts of it."""

import json

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages

NAMES = ["Ann Lee", "Bo Diaz", "Cy Young", "Di Patel", "Ed Novak", "Flo Ito", "Gus Meyer", "Hal Okafor"]
TITLES = ["Dune", "Emma", "Ulysses", "Beloved", "Walden"]
TOOLS = [{"name": name, "reads": True} for name in ("sign_in", "get_member", "get_book")]
CONFIG = {"tools": TOOLS}


def sign_in(first: str, last: str, postcode: int):
    """Find a member."""
    return json.dumps({"verified": postcode < 90000, "member": f"M-{postcode}"})


def get_member(member: str):
    """A member's loans."""
    number = int(member[2:])
    loans = [{"book": f"B{number}{k}", "title": TITLES[(number + k) % 5]} for k in range(3)]
    return json.dumps({"email": f"m{number}@example.org", "loans": loans})


def get_book(book: str):
    """When a book is due."""
    return json.dumps({"book": book, "due": f"day{book[1:]}"})


def renew_loan(book: str):
    """Renew a loan."""
    return "Renewed."


FUNCTIONS = [sign_in, get_member, get_book, renew_loan]


def says(number):
    """What a member types. They want the book at one of three places in their list."""
    postcode = 10000 + 7 * number
    return [
        f"Good Morning, I would like to renew {TITLES[(postcode + number % 3) % 5]} for longer",
        f"I am {NAMES[number % 8]}, and my postcode is {postcode}",
    ]


def reply(prompt):
    said = [one.text for one in prompt if one.type == "human" and not one.additional_kwargs]
    results = {one.name: one for one in prompt if one.type == "tool"}

    def call(name, **arguments):
        return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call_{len(prompt)}"}])

    if len(said) < 2:
        return AIMessage("What are your name and postcode?")
    if any(one.status == "error" for one in results.values()):
        return AIMessage("Sorry, our records are down.")
    words = said[1].replace(",", "").split()
    if "sign_in" not in results:
        return call("sign_in", first=words[2], last=words[3], postcode=int(words[-1]))
    if not (found := json.loads(results["sign_in"].text))["verified"]:
        return AIMessage("I could not verify you.")
    if "get_member" not in results:
        return call("get_member", member=found["member"])
    book = next(
        one["book"] for one in json.loads(results["get_member"].text)["loans"] if one["title"] in said[0]
    )
    if not any(one.name == "get_book" and book in one.text for one in prompt):
        return call("get_book", book=book)
    if "renew_loan" not in results:
        return call("renew_loan", book=book)
    return AIMessage(f"It was due on day{book[1:]}, and is renewed.")


def run(call):
    result = {one.__name__: one for one in FUNCTIONS}[call["name"]](**call["args"])
    return ToolMessage(result, name=call["name"], tool_call_id=call["id"])


def transcript(number):
    messages = []
    for text in says(number):
        messages.append(HumanMessage(text))
        while (last := reply(messages)).tool_calls:
            messages += [last, run(last.tool_calls[0])]
        messages.append(last)
    return messages


TRANSCRIPTS = [convert_to_openai_messages(transcript(number)) for number in range(16)]
