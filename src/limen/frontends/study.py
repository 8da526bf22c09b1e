"""`Study` as the package offers it: its `write` takes `report=`."""

from limen.frontends.report.jobs import with_report
from limen.jobs.asking import study


class Study(study.Study):
    __doc__ = study.Study.__doc__
    write = with_report(study.Study.write)
