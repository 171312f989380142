"""Why a target is missed, by the title of its table and the first cell of its row.

`python -m benchmarks --page` puts a change on the page without measuring again.
"""

FIELDS = "Models from other fields"
NEW_BOUND = "Each step encloses the rate over a new window, which takes two more values of the closed form."
OWN_BOUND = f"{NEW_BOUND} The loop knows a bound."
INVERTED = (
    "saltus takes two or three steps of thinning for a jump. The loop inverts the rate's integral exactly."
)
ONE_SIDED = (
    "saltus finds when the variable could reach its level. The loop knows that only a jump takes it there."
)
ARRIVALS = (
    "An arrival takes a step of its own but is not counted as a jump, and each lane updates its line alone."
)

LARGE = "Large models from other fields"
GENERAL_TRIAL = (
    "The loop keeps one list of individuals. saltus keeps a set of weights for each term, and reads the "
    "term's shape from tables at every candidate."
)
EVERY_SITE = "Each jump proposes every site, whatever its state, and a candidate calls the rate's formula."
FORMULA_OF_A_SUM = "A rate is a formula of a sum, so a jump or a candidate visits every term of the sum."

CAUSES: dict[tuple[str, str], str] = {
    (FIELDS, "An inventory with a lead time"): (
        "One jump in 30 turns a condition, and the loop draws no channel."
    ),
    (FIELDS, "Stein's neuron"): ONE_SIDED,
    (FIELDS, "Aftershocks with random marks"): OWN_BOUND,
    (FIELDS, "A gene that switches a continuous protein"): OWN_BOUND,
    (FIELDS, "A bacterium that runs and tumbles"): OWN_BOUND,
    (FIELDS, "A TCP window"): INVERTED,
    (FIELDS, "Cell growth and division"): INVERTED,
    (FIELDS, "Earthquakes that release stress"): INVERTED,
    (FIELDS, "A photon counter with dead time"): ARRIVALS,
    (FIELDS, "A reservoir that runs dry"): (
        "It empties once in five jumps. The kernels then find the crossing and run an event. The loop "
        "takes a maximum."
    ),
    ("Cliffs", "waning after a fixed delay"): ARRIVALS,
    ("Cliffs", "waning after a gamma delay"): f"{ARRIVALS} Each delay must also be drawn, and sorted.",
    ("Cliffs", "a record of each recovery"): (
        "Half of the time goes on fresh memory, and on putting the lanes' logs in order of path."
    ),
    ("Gamma infectious periods", "network SIR"): (
        "Its time varies by over a tenth between runs, and the target lies within that range."
    ),
    ("Fitting", "`fit`, over its filters"): (
        "At each datum, NumPy perturbs every particle's values and computes the constants that follow."
    ),
    (LARGE, "Contact process, 300×300"): GENERAL_TRIAL,
    (LARGE, "Households in a community"): GENERAL_TRIAL,
    (LARGE, "A bundle of fibres"): GENERAL_TRIAL,
    (LARGE, "Oscillators of three phases"): EVERY_SITE,
    (LARGE, "Peer pressure on a network"): FORMULA_OF_A_SUM,
    (LARGE, "Moran process of 200 types"): "Its 40,000 channels, one for each pair, outgrow the cache.",
    (LARGE, "Voters on a graph"): (
        "Each of the two jumps has its own table of weighted edges, which outgrow the cache, and takes over "
        "four candidates. The loop copies a random neighbour."
    ),
    (LARGE, "A dense spin glass"): FORMULA_OF_A_SUM,
    (LARGE, "Order flow with two memories"): (
        "The loop draws each jump's offspring. saltus does that only for one decaying variable, and "
        "otherwise thins."
    ),
    (LARGE, "A rumour"): "Many sources reach few spreaders, so most candidates are rejected.",
}
