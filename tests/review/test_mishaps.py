"""A review that is killed, that goes on beside a run, or that is reached through a tunnel."""

import json
import select
import socket
import socketserver
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import in_process
import pytest
from support import IDS, LEXICON, QUICK, copy_corpus, crash_copies, read_tiers

from retrellis.review.session import Edit, Review

WHOLE = (0, 100)  # seconds


def labels(review, row):
    return [word["label"] for word in review.tiers(row, WHOLE)["words"]]


def retyping(tiers, at, text):
    word = tiers["words"][at]
    span = {"start": word["start"], "end": word["end"]}
    return {"kind": "words", "version": tiers["version"], "text": text, **span}


def retype(review, row, at, text):
    answer = review.edit(row, Edit(**retyping(review.tiers(row, WHOLE), at, text)))
    assert answer["warning"] == ""
    return answer["undo"]


@contextmanager
def forwarded(port):
    """Pass the bytes of a new port on loopback to this one, as `ssh -L` does."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", port)) as far:
                ends = {self.request: far, far: self.request}
                while True:
                    [ready, *_], _, _ = select.select(ends, [], [])
                    if not (data := ready.recv(2**16)):
                        return
                    ends[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


def test_an_edit_through_a_tunnel_outlasts_a_killed_server(aligned, tmp_path):
    folder = tmp_path / "fixed"
    command = [
        sys.executable,
        "-m",
        "retrellis",
        "review",
        aligned,
        "--no-browser",
        "--open",
        IDS[1],
    ]
    with subprocess.Popen([*command, "--corrections", folder], stdout=subprocess.PIPE) as server:
        try:
            url = urlsplit(server.stdout.readline().decode().split()[-1])
            with forwarded(url.port) as port:

                def ask(path, body=None):
                    headers = {"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"}
                    headers["Content-Type"] = "application/json"
                    connection = HTTPConnection("127.0.0.1", port)
                    connection.request("POST" if body else "GET", url.path + path, body, headers)
                    response = connection.getresponse()
                    content = response.read()
                    connection.close()
                    assert response.status == 200, content
                    return content

                assert str(url.port).encode() not in ask("")
                row = f"api/rows/{url.fragment}"
                assert ask(f"{row}/audio?start=0&end=1").startswith(b"RIFF")
                tiers = json.loads(ask(f"{row}/tiers?start=0&end=100"))
                ask(f"{row}/edits", json.dumps(retyping(tiers, 1, "purple")))
        finally:
            server.kill()
    again = Review(aligned, folder)
    assert labels(again, int(url.fragment))[1] == "purple"
    retype(again, int(url.fragment), 2, "green")


def test_a_kill_in_the_middle_of_an_edit_loses_no_earlier_one(aligned, tmp_path):
    review = Review(aligned, tmp_path / "fixed")
    row = review.sentences.worst_row(IDS[1])
    retype(review, row, 1, "purple")
    second = labels(review, row)[2]
    with crash_copies(tmp_path / "fixed", tmp_path / "killed") as copies:
        retype(review, row, 2, "green")
    found = set()
    for copy in copies:
        again = Review(aligned, copy)
        found.add(tuple(labels(again, row)[1:3]))
        retype(again, row, 3, "blue")
    assert found == {("purple", second), ("purple", "green")}


@pytest.mark.parametrize("keep_model", [False, True])
def test_an_edit_during_a_run_reaches_the_next_and_so_does_its_undoing(
    tmp_path, monkeypatch, keep_model
):
    corpus, folder = copy_corpus(tmp_path / "corpus", IDS[:4]), tmp_path / "fixed"
    settings = {"corpus": corpus, "lexicon": LEXICON, "basedir": tmp_path / "results"}
    settings |= {"schedule": QUICK, "keep_model": keep_model}
    results = in_process.run(**settings)
    review = Review(results, folder)
    row = review.sentences.worst_row(IDS[1])
    retype(review, row, 1, "purple")
    third, undos, run_job = labels(review, row)[3], [], in_process.Run.run_job

    def edit_before_the_first_job(*arguments):
        if not undos:
            undos.append(retype(review, row, 3, "green"))
        run_job(*arguments)

    def words_after_a_run():
        in_process.run_whatever_health(**settings, corrections=folder)
        return [
            word.label for word in read_tiers(results / f"textgrids/{IDS[1]}.TextGrid")["words"]
        ]

    monkeypatch.setattr(in_process.Run, "run_job", edit_before_the_first_job)
    assert words_after_a_run()[1] == "purple" and labels(review, row)[3] == "green"
    review.undo(undos[0])
    assert words_after_a_run()[3] == third
    retype(review, row, 3, "green")
    assert words_after_a_run()[3] == "green"
