"""Runs code that is freed at once, so that the next takes its address, and then churns frames."""

import gc
import json
import time
from collections.abc import Iterator


def leaf(number: int) -> int:
    return number


def numbers() -> Iterator[int]:
    yield from map(leaf, range(5))


def churn() -> None:
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        sorted(numbers(), key=lambda each: leaf(-each))


def main() -> None:
    addresses = []
    for number in range(6):
        code = compile("sleep(0.1)", f"/made/{number}.py", "exec")
        addresses.append(id(code))
        exec(code, {"sleep": time.sleep})
        del code
        gc.collect()  # Without a GIL, only the collector frees code.
    churn()
    print(json.dumps(addresses))


main()
