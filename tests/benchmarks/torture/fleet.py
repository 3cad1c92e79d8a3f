"""Trueup's processes, and the blows that fall on them."""

import random
from collections import Counter
from functools import partial
from itertools import cycle, islice

from tests.benchmarks.torture import databases

ORDERS_PER_BLOW = 1000


class Fleet:
    def __init__(self, rig, plan):
        self.struck = Counter()
        self._rig, self._plan = rig, plan
        self._chance = random.Random(plan.seed)
        self._started = []
        places = range(2 if plan.standby else 1)
        self.webs = [self._serve(place, port=0) for place in places]
        self._workers = [self._work(place) for place in places]
        self._blows = {"web killed": self._kill_web, "worker killed": self._kill_worker}
        if plan.standby:
            self._blows["primary killed, standby promoted"] = partial(databases.fail_over, rig)
        else:
            self._blows["PostgreSQL killed"] = partial(databases.crash, rig)
            self._blows["PostgreSQL restarted"] = partial(databases.restart, rig)

    def schedule(self):
        """Blows by the number of the order before which each falls. A failover can happen only once."""
        kinds, orders = list(self._blows), self._plan.orders
        only_once = [kinds.pop()] if self._plan.standby else []
        blows = list(islice(cycle(kinds), max(len(kinds), orders // ORDERS_PER_BLOW)))
        self._chance.shuffle(blows)
        blows[len(blows) // 2 : len(blows) // 2] = only_once
        return {orders * (turn + 1) // (len(blows) + 1): blow for turn, blow in enumerate(blows)}

    def strike(self, blow):
        """Returns once what it struck is back."""
        self._blows[blow]()
        self.struck[blow] += 1

    def kinds_of_blow(self):
        return list(self._blows)

    def logs(self):
        return [line for process in self._started for line in process.output.splitlines()]

    def _kill_web(self):
        place = self._chance.randrange(len(self.webs))
        self.webs[place].kill()
        self.webs[place] = self._serve(place, self.webs[place].port)

    def _kill_worker(self):
        place = self._chance.randrange(len(self._workers))
        self._workers[place].kill()
        self._workers[place] = self._work(place)

    def _serve(self, place, port):
        folder = self._rig.folder / f"web-{place}"
        self._started.append(self._rig.processes.serve(port=port, jobs=False, data_dir=folder))
        return self._started[-1]

    def _work(self, place):
        self._started.append(self._rig.processes.worker(data_dir=self._rig.folder / f"worker-{place}"))
        return self._started[-1]
