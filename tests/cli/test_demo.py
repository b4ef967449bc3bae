from click.testing import CliRunner

from rtavsr.cli import demo


def test_the_demo_recognises_its_clip_and_says_what_to_do_next():
    result = CliRunner().invoke(demo.command, catch_exceptions=False)
    (clean,) = (line for line in result.stdout.splitlines() if "clean, voice and lips" in line)
    assert result.exit_code == 0 and demo.SENTENCE in clean
    assert "synthetic" in result.stdout and "rtavsr listen" in result.stdout
