import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

import gsp
from gsp.cli import main
from gsp.io import SensorFile

nan = np.nan
EDGES = "source,target\na,b\nb,c\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text(EDGES)


@pytest.fixture
def command(capsys):
    """Restore a table's text, and return all that is printed."""

    def run(text, *flags, status=0, encoding="utf-8"):
        Path("table.csv").write_bytes(text.encode(encoding))
        assert main(["restore", "edges.csv", "table.csv", "--out", "out.csv", *flags]) == status
        assert Path("out.csv").exists() == (status == 0)
        return "".join(capsys.readouterr())

    return run


def readings(**options):
    """The array of sensors by steps that the command makes of the table."""
    return SensorFile("table.csv", gsp.read_graph("edges.csv"), **options).record.x


def assert_filled(text, filled, encoding="utf-8"):
    """The output is the text, with a number in place of each □ that is spelled like `filled`."""
    number = re.escape(filled).replace("7", r"-?\d+(?:").replace("5", r"\d+)?").replace('"', '"?')
    written = Path("out.csv").read_bytes().decode(encoding)
    assert re.fullmatch(re.escape(text).replace("□", number), written)


def waves(n_times=80):
    """Three sensors with two gaps and a spike, and the truth."""
    truth = 20 + 3 * np.sin(np.arange(3)[:, None] / 4 - np.arange(n_times) / 6)
    x = (truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)).round(2)
    x[1, 30:40] = nan
    x[0, 5] = nan
    x[2, 60] += 4
    times = pd.date_range("2024-03-01", periods=n_times, freq="h", name="time")
    return pd.DataFrame(x.T, times, list("abc")), truth


@pytest.mark.slow
@pytest.mark.parametrize("transposed", [False, True])
def test_it_gives_what_the_library_gives_whatever_the_order_of_the_file(command, transposed):
    frame, truth = waves()
    frame.iloc[50] = nan
    expected = gsp.restore(gsp.read_graph("edges.csv"), frame.T.to_numpy(), robust=True, rng=3)
    shuffled = frame.drop(frame.index[50]).sample(frac=1, random_state=0)[["c", "a", "b"]]
    flags = [
        "--robust",
        "--seed",
        "3",
        "--std",
        "std.csv",
        "--anomalies",
        "odd.csv",
        "--figure",
        "figure.png",
    ]
    printed = command((shuffled.T if transposed else shuffled).to_csv(), *flags)

    for name, array in [("out.csv", expected.signal), ("std.csv", expected.std)]:
        written = pd.read_csv(name, index_col=0)
        written = written.T if transposed else written
        assert written.index.tolist() == shuffled.index.astype(str).tolist()
        whole = pd.DataFrame(array.T, frame.index, frame.columns)
        np.testing.assert_allclose(written, whole.loc[shuffled.index, shuffled.columns], rtol=1e-5)
    [odd] = pd.read_csv("odd.csv").itertuples()
    assert (odd.sensor, odd.time, odd.value) == ("c", "2024-03-03 12:00:00", frame["c"].iloc[60])
    assert odd.expected == pytest.approx(truth[2, 60], abs=0.3)
    assert (odd.kind, odd.start, odd.end) == ("spike", odd.time, odd.time)
    assert odd.score > 5
    assert str(odd.value) in Path("table.csv").read_text().splitlines()[odd.line - 1]
    assert imread("figure.png").std() > 0.05
    assert "in steps of 1 hour" in printed
    assert "11 filled" in printed
    assert "skip 1 time" in printed


@pytest.mark.slow
def test_anomalies_are_listed_without_being_replaced(command):
    frame, _ = waves()
    assert "1 fault (spike 1), kept" in command(frame.to_csv(), "--anomalies", "odd.csv.gz")
    assert pd.read_csv("out.csv")["c"].tolist() == frame["c"].tolist()
    assert pd.read_csv("odd.csv.gz")["sensor"].tolist() == ["c"]


@pytest.mark.slow
def test_noise_is_removed_from_the_readings_too(command):
    frame, truth = waves()
    noisy = pd.DataFrame(truth.T + np.random.default_rng(1).normal(0, 0.5, frame.shape))
    command(noisy.set_axis(list("abc"), axis=1).to_csv(index=False), "--noise", "0.5")
    assert np.std(pd.read_csv("out.csv").T - truth, axis=None) < 0.35


# Each □ is a gap. It is given as the second text, and must come back as the third.
LAYOUTS = [
    ("time,a,b,c\n1,1.50,□,+3\n2,1e0,2,003\n", "", "7.5", ""),
    ('\ufeffPlant "7\r\n\r\nt;c;b;a\r\n1;1,0;□;3\r\n;;;\r\n2;□;2,50;1.234,5', "NA", "7,5", ""),
    ('sep=;\n"t";"a";"b";"c"\n"x";"1.5";"□";"3"\n# checked\n"y";"1";"2";"3"\n', "nan", "7.5", ""),
    ('t,a,b,c\n1,"1,5",□,3\n2,1,2,3\n', "", '"7,5"', ""),
    ("t   a    b  c\n1   1.0  □  3\n 2\t1  2  □\n", "NaN", "7.5", ""),
    (
        "| t | a | b | c |\n|---|---|---|---|\n| 1 | 1 | □ | 3 |\n| 2 | 1 | 2 | 3 |\n",
        "NA",
        "7.5",
        "",
    ),
    ('a,note,b,c\r1,"two\nlines, ""quoted""",□,3\r1,fine,2,□\r', "null", "7.5", ""),
    (
        "id\tx\ty\tz\t2023\t2024\nb\t4\t5\t\t□\t2\na\t4\t7\t1\t1\t□\nEnd\n",
        "",
        "7.5",
        "--table-skipfooter 1",
    ),
    ("t,a,b,c\n1,1,□,3\n2,□,2,3\n", "-999.0", "7.5", "--missing -999"),
    ("a,b,c\n□,□,□\n1,□,3\n2,□,4\n3,1,5\n", "?", "7.5", "--missing ?"),
    ("7,8,9\n1,□,3\n4,5,6\n", "", "7.5", "--by-position --table-header"),
    ("a,b,c\n1,2,3\n□,□,□\n\n4,5,6\n,,\n", "", "7.5", ""),
    ("time,a,b,c\nUTC,°C,°C,°C\n1,1,□,3\n2,1,2,3\n", "", "7.5", ""),
    ("id,t,v\na,1,1\nb,1,□\na,2,3\nb,2,4\n", "", "7.5", ""),
    ("id,t,v\n,,mm\na,1,1\nb,1,□\nA,2,3\nb,2,4\n", "", "7.5", ""),
    ("a,1,□,2\nb,3,□,4\nc,5,□,6\n", "", "7.5", ""),
]


@pytest.mark.parametrize(("text", "gap", "filled", "flags"), LAYOUTS)
def test_only_the_gaps_change(command, text, gap, filled, flags):
    command(text.replace("□", gap), *flags.split())
    assert_filled(text, filled)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_stays(command, encoding):
    text = "Température\nt;a;b;c\n1;1,5;{};3\n2;1;2;3\n"
    command(text.format(""), "--table-encoding", encoding, encoding=encoding)
    assert_filled(text.format("□"), "7,5", encoding)


@pytest.mark.slow
def test_names_stay_text_in_spreadsheets_and_plots(command):
    Path("edges.csv").write_text("source,target\n=a,b\nb,$c^\n")
    frame, _ = waves()
    frame = frame.set_axis(["$c^", "b", "=a"], axis=1).set_axis([f"@$^{k}" for k in range(80)])
    flags = ["--robust", "--std", "std.csv", "--anomalies", "odd.csv", "--figure", "figure.svg"]
    command("=title()\n" + frame.to_csv(), *flags)
    for name in ("out.csv", "std.csv", "odd.csv"):
        assert not re.search(r'(^|,)"?[=@]', Path(name).read_text(), re.MULTILINE)
    assert not gsp.read_signal("out.csv", gsp.read_graph("edges.csv")).isna().any(axis=None)


def test_unknown_sensors_are_refused_or_left_as_they_are(command):
    text = "epoch,a,z,b\n1700000000,1,,{}\n1700000060,2,9,3\n1700000180,2,9,3\n"
    assert "--ignore-unknown" in command(text.format(""), status=2)
    printed = command(text.format(""), "--ignore-unknown", "--std", "std.csv")
    assert_filled(text.format("□"), "7.5")
    assert Path("std.csv").read_text().split()[2] == "1700000060,0,,0"
    np.testing.assert_array_equal(readings(ignore_unknown=True), [[1, 2, nan, 2], [nan, 3, nan, 3]])
    assert "lacks the graph's 'c'" in printed


def test_a_component_that_the_table_lacks_is_left_out(command):
    Path("edges.csv").write_text("source,target\ny,z\na,b\n")
    command("b,a\n1,2\n3,\n")
    np.testing.assert_array_equal(readings(), [[2, nan], [1, 3]])
    assert_filled("b,a\n1,2\n3,□\n", "7.5")


@pytest.mark.slow
def test_a_marker_is_refused_with_a_remedy_that_works(command):
    frame, truth = waves()
    text = frame.fillna(-7999).to_csv()
    assert "pass --missing -7999" in command(text, status=2).replace("=", " ")
    command(text, "--missing", "-7999")
    assert abs(pd.read_csv("out.csv")["b"] - truth[1]).max() < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize("is_long", [False, True])
def test_any_kind_of_file_comes_back_with_stations_or_without_a_graph(suffix, is_long):
    frame, truth = waves()
    frame.columns = pd.Index(["002101", "002102", "002103"], name="station")
    table = frame.stack().dropna().rename("value") if is_long else frame
    kind = "excel" if suffix == "xlsx" else suffix
    getattr(table.reset_index(), f"to_{kind}")(f"table.{suffix}", index=False)
    Path("stations.csv").write_text(
        "name;id;Latitude;Longitude\nA;2101;48,1;2,0\nB;2102;48,2;2,1\nC;2103;48°18'N;2°12'E\n"
    )
    stations = ["stations.csv"] * (suffix != "parquet")
    assert main(["restore", *stations, f"table.{suffix}", "--out", f"out.{suffix}"]) == 0

    written = getattr(pd, f"read_{kind}")(f"out.{suffix}")
    assert list(written.columns) == list(table.reset_index().columns)
    written["time"] = pd.to_datetime(written["time"])
    wide = written.pivot(index="time", columns="station") if is_long else written.set_index("time")
    np.testing.assert_array_equal(wide.to_numpy()[frame.notna()], frame.to_numpy()[frame.notna()])
    assert abs(wide.to_numpy() - truth.T)[frame.isna()].max() < 0.3


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("date,time", ["31.01.2024,23:00", "01.02.2024,00:00", "01.02.2024,02:00"]),
        ("date,hour", ["2024-01-31,24", "2024-02-01,1", "2024-02-01,3"]),
        ("YYYYMMDD,HH", ["20240131,24", "20240201,1", "20240201,3"]),
        ("date,time", ["20240131,2330", "20240201,0", "20240201,100"]),
        ("year,month,day,hour,minute", ["2023,12,31,23,55", "2024,1,1,0,0", "2024,1,1,0,10"]),
        ("year,month,day,day_of_week", ["2024,1,6,5", "2024,1,7,6", "2024,1,9,1"]),
        ("day,hour", ["1,23", "2,0", "2,2"]),
        ("year,day", ["2023,365", "2024,1", "2024,3"]),
        ("year,month", ["2023,Dec", "2024,Jan", "2024,Mar"]),
        (",weekday,when", ["0,Mon,2024-01-01", "1,Tue,2024-01-02", "2,Thu,2024-01-04"]),
        (",time", ["0,23:00", "1,00:00", "2,02:00"]),
        ("", ["10", "11", "13"]),
    ],
)
def test_stamps_are_found_in_their_columns(command, header, rows):
    command("\n".join([f"{header},a,b,c", *(f"{row},{k},5,5" for k, row in enumerate(rows))]))
    np.testing.assert_array_equal(readings()[0], [0, 1, nan, 2])


def steps_of(texts, order=None, timezone=None, **options):
    rows = [f'"{text}",1.5,2,3' for text in texts]
    Path("table.csv").write_text("\n".join(["time,a,b,c", *rows]))
    file = SensorFile("table.csv", None, date_order=order, timezone=timezone, **options)
    return file.record.steps.tolist()


@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
@pytest.mark.parametrize("has_stamps", [False, True])
def test_a_large_table_gives_its_readings_exactly(rng, dialect, has_stamps):
    x = np.where(rng.random((20, 50)) < 0.1, nan, rng.normal(size=(20, 50)))
    x[:, 7] = nan  # without stamps, a row of only separators
    frame = pd.DataFrame(x.T, columns=[f"s{k:02}" for k in range(20)])
    if has_stamps:
        frame["date"] = pd.date_range("2020-01", periods=50, freq="MS").strftime("%m.%Y")
    frame.to_csv("table.csv", index=False, **dialect)
    np.testing.assert_array_equal(SensorFile("table.csv", None).record.x, x)


def test_a_format_reads_any_other_stamps():
    assert steps_of(["3h 31|01", "4h 31|01", "6h 31|01"], time_format="%Hh %d|%m") == [0, 1, 3]


KEPT = np.random.default_rng(0).permutation(np.delete(np.arange(60), [7, 20, 21, 22]))


@pytest.mark.parametrize(
    ("step", "form"),
    [
        ("5min", "%Y-%m-%dT%H:%M:%S.%fZ"),
        ("h", "%d.%m.%Y %H:%M"),
        ("h", "%m/%d/%Y %I:%M:%S %p"),
        ("h", "%A, %B %d, %Y at %I %p"),
        ("h", "%a %b %d %H:%M:%S UTC %Y"),
        ("h", "%Y%m%d%H"),
        ("30min", "%Y%m%dT%H%M%SZ"),
        ("s", "%H:%M:%S"),
        ("D", "%d-%b-%y"),
        ("D", "%Y%m%d"),
        ("D", "X%Y.%m.%d"),
        ("D", "%Y/%m/%d"),
        ("W", "%G-W%V"),
        ("MS", "%Y-%m"),
        ("MS", "%m.%Y"),
        ("MS", "%B %Y"),
        ("ME", "%Y-%m-%d"),
        ("QS", "%Y-%m-%d"),
        ("YS", "%Y"),
    ],
)
def test_any_spelling_in_any_order_gives_the_same_steps(step, form):
    times = pd.date_range("2023-12-30 22:00", periods=60, freq=step)
    assert steps_of(times[KEPT].strftime(form)) == KEPT.tolist()


@pytest.mark.parametrize(
    "texts",
    [
        ["1700000000000", "1700000000100", "1700000000300"],
        ["45292.0417", "45292.0833", "45292.1667"],
        ["t9", "t10", "t12"],
        ["2023Q4", "2024Q1", "2024Q3"],
        ["Dec-23", "Jan-24", "Mar-24"],
        ["1st Sept 2024", "2nd Sept 2024", "4th Sept 2024"],
        ["2024-01-01 23:00", "2024-01-02", "2024-01-02 02:00"],
        ["01/03/2024", "02/03/2024", "04/03/2024"],  # days or months, to the same effect
    ],
)
def test_other_kinds_of_stamps(texts):
    assert steps_of(texts) == [0, 1, 3]


@pytest.mark.slow
@given(st.integers(0, 2**32), st.floats(0, 0.15), st.floats(0, 0.3))
def test_jitter_and_missing_times_leave_the_steps_as_they_are(seed, jitter, lost):
    rng = np.random.default_rng(seed)
    steps = np.cumsum(rng.geometric(1 - lost, 200))
    seconds = 1.7e9 + 300 * (steps + rng.uniform(-jitter, jitter, 200))
    assert steps_of([f"{second:.0f}" for second in seconds]) == (steps - steps[0]).tolist()


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_change_of_daylight_saving(day, direction):
    times = pd.date_range(day, periods=12, freq="30min", tz="Europe/Paris")[::direction]
    expected = list(range(12))[::direction]
    assert steps_of(times.astype(str)) == expected
    for form in ("%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M %Z"):
        assert steps_of(times.strftime(form), timezone="Europe/Paris") == expected


def test_a_long_table_may_span_the_end_of_summer_time():
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Paris").tz_localize(None)
    frame = pd.DataFrame(np.arange(18).reshape(6, 3) / 2, times.rename("time"), list("abc"))
    for long in frame.stack().rename("value"), frame.melt(ignore_index=False):
        long.to_csv("table.csv")
        np.testing.assert_array_equal(readings(timezone="Europe/Paris"), frame.T)


def test_a_sensor_that_is_mostly_marked_as_missing_is_still_a_sensor():
    Path("table.csv").write_text("t,a,b\n1,1.5,?\n2,2.5,?\n3,2,4\n")
    x = SensorFile("table.csv", None, missing=["?"]).record.x
    np.testing.assert_array_equal(x, [[1.5, 2.5, 2], [nan, nan, 4]])


def test_a_date_order_is_taken_unasked_only_if_no_other_makes_sense_and_then_aloud():
    times = pd.date_range("2024-03-01", periods=72, freq="h")
    for form, words in [("%d/%m/%Y %H:%M", "day first"), ("%m/%d/%y %H:%M", "month first")]:
        with pytest.warns(UserWarning, match=words):
            assert steps_of(times.strftime(form)) == list(range(72))
    doubtful = ["01/02/2024", "02/02/2024", "03/02/2024", "02/03/2024"]
    with pytest.raises(ValueError, match=r"'01/02/2024' \(line 2\).*dmy.*mdy"):
        steps_of(doubtful)
    assert steps_of(doubtful, "dmy") == [0, 1, 2, 30]


@pytest.mark.parametrize(
    ("stamps", "cause"),
    [
        (["2024-10-27 01:00", "2024-10-27 02:00", "2024-10-27 2:00"], "line 3.*line 4.*--timezone"),
        (["2024-01-01", "2024-01-02", "2042-01-03", "2024-01-04"], r"'2042-01-03' \(line 4\)"),
        (["1700000000", "1700000001", "1700000002", "0"], "1,700,000,000 steps apart"),
        (["2024-02-28", "2024-02-29", "2024-02-30"], r"'2024-02-30' \(line 4\) is not a date"),
        (["13/01/2024", "14/01/2024", "01/15/2024"], "line 4.*written like"),
        (["2024-01-01", "", "2024-01-03"], r"'' \(line 3\)"),
        (["1", "2", "mean"], r"'mean' \(line 4\) is not a number"),
        (["Jan 30", "Jan 31", "Feb 01"], "not a date"),
        (["2024-01-01 01:00Z", "2024-01-01 02:00"], "not in one time zone"),
        ([*map(str, range(0, 400, 10)), "395"], "not evenly spaced: '390'.*'395'"),
    ],
)
def test_bad_stamps_are_refused_with_a_remedy_that_works(command, stamps, cause):
    text = "time,a,b,c\n" + "".join(f"{stamp},{k},2,3\n" for k, stamp in enumerate(stamps))
    assert re.search(cause, command(text, status=2))
    assert "in the table's order" in command(text, "--in-order")
    assert readings(in_order=True)[0].tolist() == list(range(len(stamps)))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--out ./table.csv", "one of the inputs. Choose another --out"),
        ("--anomalies edges.csv", "one of the inputs. Choose another --anomalies"),
        ("--std out.csv", "--out and --std are both"),
        ("--std .", "It is a folder"),
        ("--std std.xlsx", "written as text"),
        ("--figure figure.txt", "must end in .png"),
        ("--noise -1", "--noise must be at least 0"),
        ("--seed -1", "--seed must be at least 0"),
        ("--timezone Paris", "not a time zone"),
        ("--time-column when", "asks for the column 'when'"),
        ("--missing 1 2 3", "every cell is a gap"),
    ],
)
def test_mistakes_are_refused_before_the_work(command, flags, cause):
    assert cause in command("a,b,c\n1,,3\n1,2,3\n", *flags.split(), status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["edges.csv", "table.csv"]


def test_nothing_is_written_if_the_last_output_cannot_be_made(command, monkeypatch):
    def fail(*_):
        raise MemoryError

    monkeypatch.setattr("gsp.plot.restoration_figure", fail)
    command("a,b,c\n1,,3\n1,2,3\n", "--figure", "figure.png", status=2)


@pytest.mark.slow
def test_the_traffic_table_by_the_advice_of_its_error(capsys):
    folder = Path(os.environ.get("GSP_DATA", ""), "los_loop")
    if not (folder / "los_speed.csv.gz").exists():
        pytest.skip("needs los_loop in the folder that GSP_DATA names")
    truth = pd.read_csv(folder / "los_speed.csv.gz", nrows=288)
    gappy = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.2)
    gappy.to_csv("speed.csv.gz", index=False)
    words = ["restore", str(folder / "los_adj.csv"), "speed.csv.gz", "--out", "out.csv.gz"]
    assert main(words) == 2
    advice = re.search(r"pass (--\S+), and (--\S+) ", capsys.readouterr().err).groups()
    assert main([*words, *advice, "--quick"]) == 0

    restored = pd.read_csv("out.csv.gz")
    pd.testing.assert_frame_equal(restored.mask(gappy.isna()), gappy)
    error = np.sqrt(np.mean((restored - truth).to_numpy()[gappy.isna()] ** 2))
    promised = float(re.search(r"about (\S+) in a gap", capsys.readouterr().out)[1])
    assert error == pytest.approx(promised, rel=0.15)
