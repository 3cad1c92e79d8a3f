import pytest


@pytest.mark.parametrize("command", ["add new@example.com --role ops", "set-password {existing}"])
def test_with_no_terminal_it_says_how_to_pass_the_password(trueup, user_with_role, command):
    arguments = command.format(existing=user_with_role("finance")).split()
    assert "Use --password-stdin" in trueup.refused("users", *arguments)
