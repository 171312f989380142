import pytest

import saltus as sl
from saltus.cli.values import read_values

MODEL = sl.parse("S + I -> 2 I, k=beta; I -> R, k=gamma", S=99, I=3, R=0, beta=3e-3, gamma=0.1)


@pytest.fixture
def read(tmp_path):
    def table(text):
        (tmp_path / "values.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_values(tmp_path / "values.csv", MODEL)

    return table


@pytest.mark.parametrize(
    "text",
    [
        "beta,0.25\nS,1200",
        "Parameter,Value,Unit\r\nbeta,2.5E-01,1/day\r\nS_0,1200.0,people\r\n,,\r\n",
        "\ufeffsep=;\nFitted values;;\n\n;name;value\n;beta;0,25\n;S;1200\n",
        '# a comment, with a comma\n"beta", "0.25"\n\n S , 1200 ,',
        "value\tname\tlow\n.25\tbeta\t0.1\n1200\tS\t3\n",
        "beta,S\n0.25,1200\n",
        "Details,Values\nname,value\nbeta,0.25\nS,1200\n",
        "Details,Values\nbeta,S,Notes\n0.25,1200,fitted\n",
    ],
)
def test_one_value_for_each_name(read, text):
    assert read(text).to_dict("list") == {"beta": [0.25], "S": [1200]}


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("beta,S\n0.25,10\n1.125,20\n", [0, 1]),
        ("Posterior draws\nbeta;S;\n0,25;10;\nbeta;S;\n1,125;20;\n", [0, 1]),
        (",beta,S\n7,0.25,10\n9,1.125,20\n", ["7", "9"]),
        ("beta,S,Scenario\n0.25,10,low\n1.125,20,high\n", ["low", "high"]),
    ],
)
def test_a_row_for_each_point(read, text, labels):
    table = read(text)
    assert table.to_dict("list") == {"beta": [0.25, 1.125], "S": [10, 20]}
    assert table.index.tolist() == labels


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "No row names"),
        ("beta,S\n", "line 1: No values"),
        ("name,value\n", "line 1: No values"),
        ("betta,0.25\nS,5\n", "line 1: .*Did you mean 'beta'"),
        ("beta,gama\n1,2\n", "line 1: .*Did you mean 'gamma'"),
        ("beta,1\nbeta,2\n", "line 2: beta was given on line 1"),
        ("id,beta\na,1\nTotal,1\n", "line 3: A row of totals"),
        ("beta,beta\n1,2\n", "two columns"),
        ("beta,S\n1,2\n3\n", "line 3: S is ''"),
        ("beta,S\n1,2.5\n", "line 2: S cannot be 2.5"),
        ("beta,0,25\n", "line 1: '25' is in a column without a heading"),
        ("beta\n0,25\n", "line 2: '25' is in a column without a heading"),
        ('S,"1,200"\n', "decimal or thousands"),
        ("S;1.000\n", "decimal or thousands"),
        ("beta,25%\nS,3\n", "beta is '25%'"),
        ("beta,1\n".encode("utf-16"), "CSV UTF-8"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused(read, text, message):
    with pytest.raises(sl.ModelError, match=f"values.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("beta,S\n1/day,people\n0.25,1200", "line 2: .*row of units"),
        ("name,value\n,1/day\nbeta,0.25", "line 2: .*row of units"),
        ("beta,0.25\n,1/day", "line 2: It has no name"),
        ("beta,0.25\ngamma,inf", "line 2: gamma is 'inf', which is not finite"),
        ("beta,gamma\n1,2\n1e999,-Infinity", "line 3: beta is '1e999', which is not finite"),
    ],
)
def test_units_and_infinities_are_named(read, text, message):
    with pytest.raises(sl.ModelError, match=message):
        read(text)
