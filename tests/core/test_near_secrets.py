"""Either side of the line between a credential and an example. All of these are made up."""

import base64

import pytest

from pytest_tool_surface.core.surface.secrets import holds_secret


def basic(login):
    return "Basic " + base64.b64encode(login).decode()


@pytest.mark.parametrize(
    ("credential", "harmless"),
    [
        (basic(b"ada:pw:"), basic(b"ada-pw:")),
        (basic(b"ada:pass").rstrip("="), basic(b"ada:\x01\x02\x03")),
        *(
            (f"db://ada:{word}1@host", f"db://ada:{word}@host")
            for word in ("pass", "PWD", "secret")
        ),
        *(
            ({"password": {key: [{"const": "x7"}]}}, {"password": {key: [{"title": "x7"}]}})
            for key in ("oneOf", "allOf")
        ),
        ("Bearer useOAuth7Tokens", "Bearer useOAuth2Tokens"),
        ({"token": "x7Kq2x7K"}, {"token": "x7Kq2x7"}),
        ({"token": "TOKEN_42_x"}, {"token": "${TOKEN_42}"}),
        ({"auth": "see-step-2"}, {"auth": "see step 2"}),
        ({"auth": "oauth7-device"}, {"auth": "oauth2-device"}),
        ({"password": f"<{'x' * 198}>"}, {"password": f"<{'x' * 197}>"}),
    ],
)
def test_the_line_between_them(credential, harmless):
    assert holds_secret(credential) and not holds_secret(harmless)
