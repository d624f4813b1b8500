"""The names that a request may give as its model."""

import time
from collections.abc import Callable, Iterable
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel


class Listed(BaseModel):
    id: str
    object: Literal["model"] = "model"
    created: int
    owned_by: str = "demur"


class Listing(BaseModel):
    object: Literal["list"] = "list"
    data: list[Listed]


def model_routes(names: Iterable[str], require: Callable[[str], object]) -> APIRouter:
    router = APIRouter(tags=["OpenAI-compatible"])
    started = int(time.time())

    @router.get("/v1/models")
    async def list_models() -> Listing:
        """The names of the gates or, with --guard, of the models that are allowed."""
        return Listing(data=[Listed(id=name, created=started) for name in names])

    @router.get("/v1/models/{name:path}")
    async def get_model(name: str) -> Listed:
        require(name)
        return Listed(id=name, created=started)

    return router
