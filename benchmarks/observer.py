"""Waits as `streams wait` does, with no start-up to time. Each side's interpreter runs it on its own code.

The arguments name the modules that have `wait_until_idle` and `receipt_of`. Each line of input is a JSON
request, and is answered with the submission's receipt once the roles are idle.
"""

import importlib
import json
import sys
import time

from streams.bootstrap import open_backend

_POLL_SECONDS = 0.05
_STALL_SECONDS = 120
_TIMEOUT_SECONDS = 900


def main(progress_module: str, submit_module: str) -> None:
    wait_until_idle = importlib.import_module(progress_module).wait_until_idle
    receipt_of = importlib.import_module(submit_module).receipt_of
    with open_backend() as backend:
        for line in sys.stdin:
            roles, submission, count = json.loads(line)
            done, progressed_at = 0, time.monotonic()
            while (receipt := receipt_of(backend, submission)).total < count:
                if receipt.total > done:
                    done, progressed_at = receipt.total, time.monotonic()
                elif time.monotonic() - progressed_at > _STALL_SECONDS:
                    sys.exit(f"the writers stopped after {done} of {count} proposals")
                time.sleep(_POLL_SECONDS)
            wait_until_idle(backend, _TIMEOUT_SECONDS, roles)
            print(json.dumps([receipt.applied, receipt.unchanged, receipt.failed]), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
