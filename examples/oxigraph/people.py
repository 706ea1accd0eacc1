"""Loads generated RDF into Oxigraph, and then looks statements up and runs SPARQL queries.

It knows nothing of Skipstone. Run it with `./dev example oxigraph`.
"""

import hashlib
import random
import sys
import time
from collections.abc import Callable, Iterator

from pyoxigraph import Literal, NamedNode, Quad, Store

KNOWS = NamedNode("http://xmlns.com/foaf/0.1/knows")
NAME = NamedNode("http://xmlns.com/foaf/0.1/name")
FRIENDS = 4
LOOKUPS = 200_000


def person(number: int) -> NamedNode:
    return NamedNode(f"http://example.org/people/{number}")


def friend(number: int, which: int, people: int) -> int:
    return (number * 7919 + which * 104729) % people


def statements(numbers: range, people: int) -> Iterator[Quad]:
    for number in numbers:
        yield Quad(person(number), NAME, Literal(f"The person with the number {number}"))
        for which in range(FRIENDS):
            yield Quad(person(number), KNOWS, person(friend(number, which, people)))


def timed(name: str, work: Callable[[], object]) -> None:
    started = time.monotonic()
    result = work()
    print(f"seconds {time.monotonic() - started} {name}")
    print(f"result {name}: {result}")


def load(store: Store, people: int) -> int:
    for first in range(0, people, 2000):
        store.extend(statements(range(first, min(first + 2000, people)), people))
    store.flush()
    return len(store)


def run_queries(store: Store, subjects: list[int]) -> str:
    rows: list[str] = []
    for number in subjects:
        query = f"SELECT ?name WHERE {{ {person(number)} {KNOWS} ?a . ?a {KNOWS} ?b . ?b {NAME} ?name }}"
        rows += sorted(row["name"].value for row in store.query(query))
    return f"{len(rows)} rows, digest {hashlib.sha256(repr(rows).encode()).hexdigest()[:16]}"


def main() -> None:
    folder, keys, stage = sys.argv[1:]
    people = int(keys) // (FRIENDS + 1)
    store = Store(f"{folder}/store")
    if stage == "load":
        return timed("statements loaded", lambda: load(store, people))
    draw = random.Random(1)
    subjects = [draw.randrange(people) for _ in range(LOOKUPS)]
    present = [Quad(person(number), KNOWS, person(friend(number, 1, people))) for number in subjects]
    absent = [Quad(person(number), KNOWS, person(draw.randrange(people))) for number in subjects]
    timed("lookups of stored statements", lambda: sum(quad in store for quad in present))
    timed("lookups of random statements", lambda: sum(quad in store for quad in absent))
    timed("queries for friends of friends", lambda: run_queries(store, subjects[:5000]))


if __name__ == "__main__":
    main()
