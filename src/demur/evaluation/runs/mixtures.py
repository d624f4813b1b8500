"""A run that holds replies of two models under one name."""

import logging

from demur.evaluation.runs.folder import Run
from demur.gate.served_models import MEASURE_ANEW, mixture

log = logging.getLogger(__name__)


def warn_of_mixtures(run: Run) -> None:
    for plan in run.manifest.plans:
        records = (record for record in run.records.values() if record.model == plan.model)
        names = (one.served_models for record in records for one in record.assessments)
        if mixed := mixture(plan.gate, names):
            log.warning(
                "the run mixes replies of %s, since the service has changed the model behind its "
                "name; for a policy, %s",
                *(mixed, MEASURE_ANEW),
            )
