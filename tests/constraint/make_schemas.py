"""Writes schemas.json: schemas as pydantic 2 emits them, each with an instance that it dumps."""

# mypy: allow-subclassing-any
import datetime
import enum
import json
import uuid
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, HttpUrl


class Unit(enum.Enum):
    CELSIUS = "°C"
    QUOTED = 'a "b"'


class Address(BaseModel):
    street: str = Field(min_length=2, max_length=12)
    code: str = Field(pattern=r"^\d{5}(-\d{4})?$")


class Person(BaseModel):
    name: str
    age: int = Field(ge=0, lt=130)
    height: float = Field(gt=0.5, le=2.75)
    unit: Unit = Field(Unit.CELSIUS, description="How to show it")
    home: Address | None = None
    tags: list[str] = Field(min_length=1, max_length=3)


class Tree(BaseModel):
    value: float
    children: list["Tree"] = Field(max_length=2)


class Cat(BaseModel):
    kind: Literal["cat"]
    indoor: bool


class Dog(BaseModel):
    kind: Literal["dog"]
    level: Literal[1, 2, None]


class Shelter(BaseModel):
    pet: Annotated[Cat | Dog, Field(discriminator="kind")]
    place: tuple[int, str]
    counts: dict[str, int]
    by_unit: dict[Unit, bool]
    anything: Any


class Event(BaseModel):
    model_config = ConfigDict(extra="allow")
    id: uuid.UUID
    day: datetime.date
    at: datetime.datetime
    lasts: datetime.timedelta
    page: HttpUrl


INSTANCES: list[BaseModel] = [
    Person(
        name='Zoë "Z" \\ 😀\n',
        age=129,
        height=2.75,
        home=Address(street="Ünter", code="02134"),
        tags=["a", ""],
    ),
    Tree(value=-1.5e-7, children=[Tree(value=0, children=[Tree(value=3, children=[])])]),
    Shelter(
        pet=Dog(kind="dog", level=None),
        place=(-4, "x"),
        counts={"a b": 1, "": 2},
        by_unit={Unit.CELSIUS: True},
        anything=[{"k": None}, 1.25],
    ),
    Event(
        id=uuid.UUID(int=2**100),
        day=datetime.date(2024, 2, 29),
        at=datetime.datetime(2025, 12, 31, 23, 59, 1, 500, datetime.UTC),
        lasts=datetime.timedelta(days=2, minutes=5),
        page="https://example.org/a?b=c",
        identity=[1],
    ),
]

cases = [
    json.dumps({"schema": one.model_json_schema(), "instance": one.model_dump(mode="json")})
    for one in INSTANCES
]
Path(__file__).with_name("schemas.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
