"""Why a target is missed, by the title of its table and the first cell of its row.

`python -m benchmarks --page` puts a change on the page without measuring again.
"""

COMPILING = (
    "Over half of the time goes on compiling. saltus compiles up to six functions for a model, such as the "
    "bounds that guard each step, though a short run calls some of them only a few times."
)

CAUSES: dict[tuple[str, str], str] = {
    ("New models", "A BioModel, loaded and solved"): COMPILING,
    ("New models", "The same, against RoadRunner"): COMPILING,
    ("Hawkes processes", "10,000 nodes"): (
        "A jump costs little more than on 90 nodes, and over half of the time goes on output. Adding its 18 "
        "kicks to h, which only output reads, takes 40%. The system takes about 15% to supply the memory for "
        "a path's 8 MB of results."
    ),
}
