"""Terminal output."""

from lemdim.cli.terminal import print_stderr, print_stdout


def test_print_escapes_control_characters(capsys):
    print_stdout("[red]a\x1b[2J\rb\nc")
    print_stderr("one\ntwo\x9b")
    assert capsys.readouterr() == ("[red]a\\x1b[2J\\rb\nc\n", "one two\\x9b\n")
