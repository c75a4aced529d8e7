"""The ranks that write one file."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

from hyperslab._errors import Error

Part = TypeVar("Part")
Result = TypeVar("Result")


class OutOfStepError(Error, RuntimeError):
    """Ranks made different collective calls."""


class Team:
    """One rank without a communicator. All talk has one pattern, so unequal calls cannot hang."""

    def __init__(self, name: str, comm: Any) -> None:
        self._name = name
        self._comm = None if comm is None else comm.Dup()
        self.rank: int = 0 if comm is None else comm.Get_rank()
        self.size: int = 1 if comm is None else comm.Get_size()

    def decide(
        self, call: str, contribute: Callable[[], Part], combine: Callable[[list[Part]], Result]
    ) -> Result:
        """Every rank contributes, rank 0 combines, and all get its result or the first failure."""
        if self._comm is None:
            return combine([contribute()])
        parts = self._comm.gather((call, *self._attempt(contribute)))
        outcome = None if parts is None else self._attempt(lambda: combine(self._check(parts)))
        result, failure = self._comm.bcast(outcome)
        if failure is not None:
            raise pickle.loads(failure)
        decided: Result = pickle.loads(result)
        return decided

    def on_all(self, call: str, work: Callable[[], object]) -> None:
        self.decide(call, work, lambda _: None)

    def on_root(self, call: str, work: Callable[[], Result]) -> Result:
        """`work` starts after all ranks have made the call."""
        return self.decide(call, lambda: None, lambda _: work())

    def _attempt(self, work: Callable[[], object]) -> tuple[bytes | None, bytes | None]:
        try:
            return pickle.dumps(work(), pickle.HIGHEST_PROTOCOL), None
        except Exception as error:
            if not hasattr(error, "__notes__"):
                error.add_note(f"This happened on rank {self.rank}, writing {self._name}.")
            return None, pickle.dumps(error)

    def _check(self, parts: list[tuple[str, Any, Any]]) -> list[Any]:
        for rank, (call, _, failure) in enumerate(parts):
            if call != parts[0][0]:
                raise OutOfStepError(
                    f"{self._name}: rank 0 called {parts[0][0]} while rank {rank} called {call}. "
                    "All ranks must make these calls together"
                )
            if failure is not None:
                raise pickle.loads(failure)
        return [pickle.loads(part) for _, part, _ in parts]

    def close(self) -> None:
        if self._comm is not None:
            self._comm.Free()
