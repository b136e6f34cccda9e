"""What a recipe may say. Unknown keys are refused, and a recipe never changes once read."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from cxrflow.recipes.labels import canonical

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
LARGEST_INPUT = 512

Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Label = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(canonical)]
Share = Annotated[float, Field(ge=0, le=1)]
Rate = Annotated[float, Field(gt=0, lt=1)]
Step = Literal["chest", "lungs", "standardize", "blur", "open", "close", "otsu", "dilate", "distance", "foreground"]
CROPS = ("chest", "lungs")
Floor = Literal["accuracy", "balanced_accuracy", "roc_auc", "sensitivity", "specificity"]


def _for_each_channel(value: object) -> object:
    if isinstance(value, list | tuple) and len(value) not in (1, 3):
        raise ValueError("give one number, or three")
    return [value] if isinstance(value, int | float) else value


def _day(value: object) -> date | None:
    try:
        return None if value is None else date.fromisoformat(str(value))
    except ValueError:
        raise ValueError("write the date as YYYY-MM-DD") from None


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Source(Section):
    name: Name
    external: bool = False
    optional: bool = False
    classes: tuple[Label, ...] | None = None
    views: tuple[Literal["PA", "AP"], ...] | None = None
    patient_ids: Name | None = None
    given_split: bool = True
    stand_ins: dict[Label, Label] = {}


class Split(Section):
    by: Literal["patient", "image"] = "patient"
    given: bool = True
    validation: float = Field(0.15, gt=0, lt=0.5)
    test: float = Field(0.2, gt=0, lt=0.5)
    test_from: Annotated[date | None, BeforeValidator(_day)] = None
    test_sites: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()

    @property
    def chooses_test(self) -> bool:
        return bool(self.test_from or self.test_sites)

    @model_validator(mode="after")
    def _by_patient(self) -> Self:
        if self.chooses_test and self.by == "image":
            raise ValueError("test_from and test_sites need by: patient")
        return self


class Checks(Section):
    min_per_class: int = Field(5, ge=0)
    max_unreadable: Share = 0.05


class Preprocess(Section):
    size: int = Field(224, ge=32, le=LARGEST_INPUT)
    steps: tuple[Step, ...] = Field((), max_length=20)
    equalize: bool = False

    @model_validator(mode="after")
    def _crop_first(self) -> Self:
        if set(self.steps[1:]) & set(CROPS):
            raise ValueError(f"{' or '.join(CROPS)} can only be the first of preprocess.steps")
        return self


class Network(Section):
    name: str = "cnn9"
    weights: str | None = None
    code: str | None = None
    mean: Annotated[tuple[float, ...] | None, BeforeValidator(_for_each_channel)] = None
    std: Annotated[tuple[Annotated[float, Field(gt=0)], ...] | None, BeforeValidator(_for_each_channel)] = None
    output: Literal["features", "logits"] | None = None
    tune: int = Field(0, ge=0)
    precision: Literal["auto", "bfloat16", "float32"] = "auto"


class Head(Section):
    kind: Literal["logistic", "mlp", "boosting", "bagging", "forest"] = "logistic"
    features: int | None = Field(None, ge=1)
    copies: int = Field(0, ge=0, le=10)


class Augment(Section):
    zoom: float = Field(0.0, ge=0, le=0.5)
    rotate: float = Field(0.0, ge=0, le=45)
    shift: float = Field(0.0, ge=0, le=0.5)
    flip: bool = False
    style: bool = False


class Train(Section):
    epochs: int = Field(20, ge=1)
    patience: int | None = Field(None, ge=1)
    batch_size: int = Field(32, ge=1)
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: float = Field(0.001, gt=0)
    l2: float = Field(0.0, ge=0)
    balance: Literal["overall", "within_source"] = "overall"
    augment: Augment = Augment()
    seed: int = Field(0, ge=0, lt=2**31)
    require_gpu: bool = False


class Decision(Section):
    sensitivity: Rate | None = None
    specificity: Rate | None = None
    threshold: Rate | dict[Label, Rate] | None = None
    max_confident_error: Share = 0.05


class Guard(Section):
    steps: int = Field(1500, ge=0)


class Gate(Section):
    floors: dict[Floor, Share] = {"balanced_accuracy": 0.8, "sensitivity": 0.7, "specificity": 0.7}
    primary: Literal["accuracy", "balanced_accuracy", "roc_auc"] = "balanced_accuracy"
    margin: Share = 0.02
    promote: Literal["never", "better", "no-worse"] = "never"


class Recipe(Section):
    name: Name
    model: Name
    description: str = Field("", max_length=2000)
    classes: tuple[Label, ...] = Field(min_length=2, max_length=100)
    multi_label: bool = False
    labels: dict[Label, Label] = {}
    sources: tuple[Source, ...] = Field(min_length=1)
    public_data: bool = False
    split: Split = Split()
    checks: Checks = Checks()
    preprocess: Preprocess = Preprocess()
    network: Network = Network()
    head: Head | None = None
    train: Train = Train()
    decision: Decision = Decision()
    guard: Guard = Guard()
    gate: Gate = Gate()

    @property
    def split_givers(self) -> list[str]:
        """The sources whose split is given: by themselves, if they have one, or by the recipe's choice of a test."""
        honoured, ours = self.split.given and self.split.by == "patient", (s for s in self.sources if not s.external)
        return [source.name for source in ours if self.split.chooses_test or (honoured and source.given_split)]

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        for what, names in ("class", self.classes), ("source", [source.name for source in self.sources]):
            if repeated := {name for name in names if names.count(name) > 1}:
                raise ValueError(f"the {what} {min(repeated)} is listed twice")
        used = {*self.labels.values(), *(name for source in self.sources for name in source.classes or ())}
        used |= {name for source in self.sources for name in source.stand_ins.values()}
        used |= set(self.decision.threshold) if isinstance(self.decision.threshold, dict) else set()
        if unknown := used - set(self.classes):
            raise ValueError(f"{min(unknown)} is not one of the classes ({', '.join(self.classes)})")
        if all(source.external for source in self.sources):
            raise ValueError("every source is external, so there is nothing to train on")
        for key in "sensitivity", "specificity", "threshold":
            if getattr(self.decision, key) and len(self.classes) > 2 and not self.multi_label:
                raise ValueError(f"decision.{key} needs two classes or multi_label")
        if isinstance(self.decision.threshold, dict) and not self.multi_label:
            raise ValueError("decision.threshold is one number, unless the recipe is multi_label")
        if self.multi_label and self.head and (self.head.kind != "logistic" or self.head.features):
            raise ValueError("multi_label takes only a logistic head, on every feature")
        return self
