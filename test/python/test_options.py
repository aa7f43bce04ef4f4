import pytest

from race.options import AGAINST_FLOAT, RUNTIMES, WIDE, parse_options


@pytest.mark.parametrize(
    ("arguments", "models", "runtimes", "threads"),
    [
        ("", None, RUNTIMES, [1, 2]),
        ("--wide", WIDE, RUNTIMES, [1, 2]),
        ("--operators", None, ["tilefold", "onnxruntime"], [1]),
        ("--against-float --threads 1", AGAINST_FLOAT, ["tilefold", "tilefold-float"], [1]),
        ("--against-float --quantized", None, ["tilefold", "tilefold-float"], [1, 2]),
        ("--against-float --models resnet50-qdq", ["resnet50-qdq"], ["tilefold", "tilefold-float"], [1, 2]),
    ],
)
def test_each_kind_of_race_has_its_defaults(arguments, models, runtimes, threads):
    options = parse_options(arguments.split())
    assert (options.models, options.runtimes, options.threads) == (models, runtimes, threads)


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--operators (", "not a regular expression"),
        ("--operators --wide", "not allowed with"),
        ("--against-float --gemm", "only quantized models"),
        ("--rounds 0", "at least 1"),
    ],
)
def test_mistakes_are_explained(arguments, reason, capsys):
    with pytest.raises(SystemExit):
        parse_options(arguments.split())
    assert reason in capsys.readouterr().err
