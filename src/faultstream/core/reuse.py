"""How a learner offers work that other runs of a study would repeat."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import torch
from torch import Tensor, nn

from faultstream._utils.parts import is_part
from faultstream.persistence.encoding import arguments_of
from faultstream.preprocessing.transform import PlainTransform

Result = TypeVar("Result")


class Memo(Protocol):
    """What a study keeps between its runs."""

    def once(self, inputs: Any, work: Callable[[], Result], *, trains: bool = False) -> Result:
        """``work()``, or a copy of what it gave earlier for equal ``inputs``."""


#: The study's memo, while one of its runs goes on.
MEMO: ContextVar[Memo | None] = ContextVar("memo", default=None)


def memo_for(inputs: Tensor) -> Memo | None:
    """The study's memo, if work on ``inputs`` can be kept. No training batch comes twice."""
    return None if torch.is_grad_enabled() or inputs.is_cuda else MEMO.get()


def applied_once(part: nn.Module, inputs: Tensor, /, **context: Any) -> Tensor:
    """``part(inputs, **context)``, which a study computes once if the part is built in."""
    # A user's code may hide its state.
    is_known = is_part(type(part)) and not isinstance(part, PlainTransform)
    if not is_known or not (memo := memo_for(inputs)):
        return part(inputs, **context)
    built = [type(part), arguments_of(part), repr(part), part.state_dict()]
    return memo.once([built, inputs, context], lambda: part(inputs, **context))
