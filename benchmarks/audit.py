"""How often a year of fortnightly purges breaks a promise of 10% that is truly kept.

python -m benchmarks.audit
"""

import random
import tempfile
import time
from contextlib import closing

from demur.gateway.storage.database import open_database
from demur.gateway.storage.store import Store
from tests.gateway.audits import years_broken

YEARS, PURGES, MARKS_BETWEEN = 200, 26, 40

for risk in (0.03, 0.1):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Store(open_database(f"{folder}/db"))) as store,
    ):
        broken = years_broken(
            store, random.Random(0), time.time(), risk, YEARS, PURGES, MARKS_BETWEEN
        )
    print(f"true risk {risk:.0%}: {broken} of {YEARS} years broke")
