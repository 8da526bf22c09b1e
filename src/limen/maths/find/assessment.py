"""What find says of its own result."""

from limen.maths.records import Record


class Assessment(Record):
    """Figures for the unlabelled rows. One that the examples cannot support is None, and `caveats` says why."""

    share: float | None
    share_interval: tuple[float, float] | None
    miss_rate: float | None
    false_alarm_rate: float | None
    precision: float | None
    accepted_by_total: float | None
    caveats: tuple[str, ...] = ()
