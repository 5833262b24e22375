"""Headless Chromium, driven through the DevTools protocol on a pipe."""

import base64
import json
import os
import subprocess
import time

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe --hide-scrollbars "
    "--disable-features=BackForwardCache,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"
)
_KEY_CODES = {"Enter": 13, "Tab": 9, "Escape": 27, "ArrowDown": 40, "/": 191}
LAPTOP, PHONE = (1280, 800), (390, 800)


class Browser:
    def __init__(self, program, profile):
        flags = [*_FLAGS.split(), f"--user-data-dir={profile}"]
        flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads descriptor 3 and writes 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", program, *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._buffer, self._number, self._session = b"", 0, {}
        # What a script threw or the policy blocked, such as anything from another server.
        self.faults = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Log", "Runtime"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(*LAPTOP)

    def close(self):
        self._process.stdin.close()
        self._process.wait()
        self._process.stdout.close()

    def call(self, method, **params):
        self._number += 1
        message = {"id": self._number, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._read()).get("id") != self._number:
            self._note(answer.get("method"), answer.get("params"))
        return answer.get("result", answer)

    def _read(self):
        while b"\0" not in self._buffer:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has ended"
            self._buffer += chunk
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)

    def _note(self, event, details):
        if event == "Runtime.exceptionThrown" or (
            event == "Log.entryAdded" and details["entry"]["source"] == "security"
        ):
            self.faults.append(details)

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer["exceptionDetails"]
        # There is no result while one page gives way to the next.
        return answer.get("result", {}).get("value")

    def each(self, selector, expression="e.textContent.trim()"):
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{elements}.map(e => {expression})")

    def wait_for(self, expression):
        while not self.value(expression):
            time.sleep(0.08)

    def leaving(self, act, until="document.readyState == 'complete'"):
        """Do what leads to another page, and wait for that."""
        self.value("window.left = true")
        act()
        self.wait_for(f"!window.left && {until}")

    def open(self, url, **options):
        self.leaving(lambda: self.call("Page.navigate", url=url), **options)

    def follow(self, selector):
        self.leaving(lambda: self.value(f"document.querySelector({json.dumps(selector)}).click()"))

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        stroke = {"key": key, "windowsVirtualKeyCode": _KEY_CODES[key]}
        text = {"Enter": "\r", "/": "/"}.get(key, "")
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **stroke)
        self.call("Input.dispatchKeyEvent", type="keyUp", **stroke)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
