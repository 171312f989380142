"""More small models from other fields. Most need a loop of their own."""

import heapq

import numba
import numpy as np

import saltus as sl
from benchmarks.harness import POINTS
from benchmarks.ordinary.loops import Case, direct

compiled = numba.njit(error_model="numpy")


def call_centre(span=24.0):
    """Erlang A, with a daily table of arrivals."""
    hours, calls = np.array([0.0, 6, 9, 12, 14, 18, 24]), np.array([20.0, 25, 110, 90, 120, 60, 20])
    n = sl.species(n=0)
    model = sl.Model(
        sl.Jump(0 >> n, rate=sl.interp(sl.t % 24, hours, calls)),
        sl.Jump(n >> 0, rate=10 * np.minimum(n, 10)),
        sl.Jump(n >> 0, rate=6 * np.maximum(n - 10, 0)),
    )
    slopes = np.diff(calls) / np.diff(hours)

    def fire(x, channel, t, rng):
        if channel:
            return (x[0] - 1,)
        hour, i = t - 24 * np.floor(t / 24), 0
        while hour > hours[i + 1]:
            i += 1
        return (x[0] + (rng.random() * 120 < calls[i] + slopes[i] * (hour - hours[i])),)

    loop = direct((0,), span, lambda x: (120.0, 10 * min(x[0], 10.0) + 6 * max(x[0] - 10, 0.0)), fire)
    return Case(model, span, ["n"], loop)


def disk_array(span=100.0, fatal=4):
    """Reliability: short paths that stop when too many disks are down."""
    up, down = sl.species(up=12, down=0)
    model = sl.Model(
        sl.Jump(up >> down, k=0.04),
        sl.Jump(down >> up, rate=np.minimum(down, 2)),
        sl.Event(down >= fatal, stop=True),
    )

    def rates(x):
        return (0.0, 0.0) if x[0] >= fatal else (0.04 * (12 - x[0]), min(x[0], 2.0))

    def fire(x, channel, t, rng):
        return (x[0] + (1.0 if channel == 0 else -1.0),)

    return Case(model, span, ["down"], direct((0,), span, rates, fire))


def stein_neuron(span=1000.0):
    """A leaky integrate-and-fire neuron under Poisson input."""
    v, spikes = sl.variables(v=0.0), sl.species(spikes=0)
    model = sl.Model(
        sl.ODE(v, -v / 20),
        sl.Jump({v: v + 0.5}, rate=3),
        sl.Jump({v: v - 1}, rate=0.75),
        sl.Event(v >= 15, {v: 0, spikes: spikes + 1}),
    )

    def fire(x, channel, t, rng):
        v = x[0] + (0.5 if channel == 0 else -1.0)
        return (0.0, x[1] + 1) if v >= 15 else (v, x[1])

    loop = direct((0, 0), span, lambda x: (3.0, 0.75), fire, lambda x, dt: (x[0] * np.exp(-dt / 20), x[1]))
    return Case(model, span, ["v", "spikes"], loop)


def aftershocks(span=500.0):
    """A Hawkes process with random marks. The loop is Ogata's thinning."""
    h, quakes = sl.variables(h=0.0), sl.species(quakes=0)
    kick = 0.4 * np.exp(sl.random.exponential(0.4))
    model = sl.Model(sl.ODE(h, -h), sl.Jump({h: h + kick, quakes: quakes + 1}, rate=1 + h))

    def fire(x, channel, t, rng):  # x[2] is the bound
        if rng.random() * x[2] >= 1 + x[0]:
            return x[0], x[1], 1 + x[0]
        h = x[0] + 0.4 * np.exp(0.4 * rng.standard_exponential())
        return h, x[1] + 1, 1 + h

    loop = direct((0, 0, 1), span, lambda x: (x[2],), fire, lambda x, dt: (x[0] * np.exp(-dt), x[1], x[2]))
    return Case(model, span, ["h", "quakes"], loop)


def tcp_window(span=10000.0):
    """Piecewise deterministic: additive increase, and halving at a rate that grows with the window."""
    w = sl.variables(w=1.0)
    model = sl.Model(sl.ODE(w, 1), sl.Jump({w: w / 2}, rate=0.02 * w))
    step = span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        for path in range(len(out)):
            w, t, row = 1.0, 0.0, 0
            while row < POINTS:
                peak = np.sqrt(w * w + 100 * rng.standard_exponential())
                after = t + peak - w
                while row < POINTS and row * step < after:
                    out[path, row, 0] = w + row * step - t
                    row += 1
                w, t = peak / 2, after

    return Case(model, span, ["w"], loop)


def islands(span=30.0):
    """Logistic populations on a ring of six islands: 24 channels."""
    capacity = np.array([40.0, 80, 60, 120, 30, 90])
    n = sl.species(n=np.full(6, 20), dims="island")
    model = sl.Model(
        sl.Jump(n >> 2 * n, k=1),
        sl.Jump(n >> 0, rate=n * (0.3 + 0.7 * n / sl.constant(capacity, dims="island"))),
        [sl.Jump(n >> n.roll(island=side), k=0.1) for side in (-1, 1)],
    )
    crowding, step = 0.7 / capacity, span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        n, a = np.empty(6), np.empty(6)
        for path in range(len(out)):
            n[:], t, row = 20.0, 0.0, 0
            while True:
                total = 0.0
                for i in range(6):
                    a[i] = n[i] * (1.5 + crowding[i] * n[i])
                    total += a[i]
                t += rng.standard_exponential() / total
                while row < POINTS and row * step < t:
                    out[path, row, 0] = n.sum()
                    row += 1
                if row == POINTS:
                    break
                i, left = 0, rng.random() * total
                while i < 5 and left >= a[i]:
                    left -= a[i]
                    i += 1
                here = n[i]
                n[i] += 1.0 if left < here else -1.0
                if here <= left < 1.2 * here:
                    n[(i + (1 if left < 1.1 * here else 5)) % 6] += 1

    return Case(model, span, ["n"], loop)


def inventory(span=365.0):
    """Reorder 60 when the stock falls to 20, with a lead time of three days and lost sales."""
    stock, lost = sl.species(stock=60, lost=0)
    model = sl.Model(
        sl.Jump(stock >> 0, rate=6 * (stock > 0)),
        sl.Jump(0 >> lost, rate=6 * (stock == 0)),
        sl.Event(stock <= 20, {stock: stock + 60}, delay=3),
    )
    step = span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        for path in range(len(out)):
            stock, lost, t, due, row = 60, 0, 0.0, np.inf, 0
            while row < POINTS:
                t = min(t + rng.standard_exponential() / 6, due)
                while row < POINTS and row * step < t:
                    out[path, row, 0], out[path, row, 1] = stock, lost
                    row += 1
                if t == due:
                    stock, due = stock + 60, np.inf
                elif stock == 0:
                    lost += 1
                else:
                    stock -= 1
                    if stock == 20:
                        due = t + 3

    return Case(model, span, ["stock", "lost"], loop)


def worms(span=20.0):
    """Worm burdens in hosts of random exposure, who catch worms in clumps: short paths."""
    worms, exposure = sl.species(worms=0), sl.parameters(exposure=sl.random.gamma(4, 0.25))
    model = sl.Model(
        sl.Jump({worms: worms + 1 + sl.random.poisson(2)}, rate=exposure), sl.Jump(worms >> 0, k=0.5)
    )
    step = span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        for path in range(len(out)):
            n, t, row, exposure = 0.0, 0.0, 0, rng.gamma(4.0, 0.25)
            while row < POINTS:
                total = exposure + 0.5 * n
                t += rng.standard_exponential() / total
                while row < POINTS and row * step < t:
                    out[path, row, 0] = n
                    row += 1
                n += 1 + rng.poisson(2.0) if rng.random() * total < exposure else -1

    return Case(model, span, ["worms"], loop)


def deer(span=50.5):
    """Theta-logistic growth with an Allee effect, and a yearly cull."""
    n = sl.species(n=60)
    model = sl.Model(
        sl.Jump(n >> 2 * n, rate=0.8 * n * n / (n + 10)),
        sl.Jump(n >> 0, rate=n * (0.2 + 0.6 * (n / 150) ** 1.7)),
        sl.Event(every=1, effect={n: sl.random.binomial(n, 0.85)}),
    )
    step = span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        for path in range(len(out)):
            n, t, cull, row = 60, 0.0, 1.0, 0
            while row < POINTS:
                birth = 0.8 * n * n / (n + 10)
                total = birth + n * (0.2 + 0.6 * (n / 150) ** 1.7)
                t = min(t + rng.standard_exponential() / total, cull)
                while row < POINTS and row * step < t:
                    out[path, row, 0] = n
                    row += 1
                if t == cull:
                    n, cull = rng.binomial(n, 0.85), cull + 1
                else:
                    n += 1 if rng.random() * total < birth else -1

    return Case(model, span, ["n"], loop)


def ship(span=120.0, people=500):
    """An outbreak with gamma incubation times and a response that fades in."""
    S, I = sl.species(S=people - 5, I=5)
    model = sl.Model(
        sl.Jump(S >> I, k=(0.4 + 0.4 * np.exp(-sl.t / 30)) * I / people, delay=sl.random.gamma(4, 1.25)),
        sl.Jump(I >> 0, k=0.25),
    )
    step = span / (POINTS - 1)

    @compiled
    def loop(rng, out):
        for path in range(len(out)):
            s, i, t, row, bound, waiting = people - 5.0, 5.0, 0.0, 0, 0.8, [np.inf]
            while True:
                total = (bound * s / people + 0.25) * i
                t = min(t + rng.standard_exponential() / total, waiting[0])
                while row < POINTS and row * step < t:
                    out[path, row, 0], out[path, row, 1] = s, i
                    row += 1
                if row == POINTS:
                    break
                if t == waiting[0]:
                    heapq.heappop(waiting)
                    i += 1
                    continue
                left = rng.random() * total - 0.25 * i
                if left < 0:
                    i -= 1
                    continue
                bound = 0.4 + 0.4 * np.exp(-t / 30)
                if left < bound * s / people * i:
                    s -= 1
                    heapq.heappush(waiting, t + rng.gamma(4.0, 1.25))

    return Case(model, span, ["S", "I"], loop)


MORE_FIELDS = {
    "A call centre with a table of rates": call_centre,
    "A disk array, to its failure": disk_array,
    "Six islands": islands,
    "Worm burdens, with random exposure": worms,
    "Deer with a yearly cull": deer,
    "An outbreak with gamma incubation": ship,
    "An inventory with a lead time": inventory,
    "Stein's neuron": stein_neuron,
    "Aftershocks with random marks": aftershocks,
    "A TCP window": tcp_window,
}
