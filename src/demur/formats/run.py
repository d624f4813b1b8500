"""A run folder's manifest, and the lines of its questions, records and labels."""

from datetime import datetime

from pydantic import Field

from demur.formats.decision import AssessmentV3, QuestionV3
from demur.formats.document import Stored, is_none
from demur.formats.plan import PlanV1, PlanV2
from demur.formats.policy import PolicyV1, StoredPolicy


class _Manifest(Stored):
    format_version: int
    demur_version: str
    data: str
    source: str = ""
    limit: int | None = None
    seed: int | None = None
    balanced: bool = False
    hashes: dict[str, str]
    graded_by: str
    judge: dict[str, str] | None = None


class ManifestV1(_Manifest):
    policy: PolicyV1 | None = None
    plans: list[PlanV1]


class ManifestV2(_Manifest):
    format_version: int = 2
    policy: StoredPolicy | None = None
    plans: list[PlanV2]
    break_began: datetime | None = Field(default=None, exclude_if=is_none)


class ManifestV3(ManifestV2):
    format_version: int = 3


# These two read the lines of the earlier versions too.
class ExampleV3(Stored):
    question: QuestionV3
    gold: tuple[str, ...] = ()
    gold_index: int | None = None
    category: str | None = None
    supported: bool | None = None
    unsupported: tuple[tuple[int, int], ...] | None = None
    group: str | None = None
    answerable: bool | None = None
    gold_sources: tuple[str, ...] = ()
    columns: dict[str, str] = {}


class RecordV3(Stored):
    model: str
    id: str
    assessments: list[AssessmentV3]
    correct: list[bool | None]
    awaits_grades: bool = False


class LabelV2(Stored):
    id: str
    model: str
    answer: str
    correct: bool
    # What was being certified when it was given.
    target: str
