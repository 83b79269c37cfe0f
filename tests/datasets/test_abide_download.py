"""The downloader, against a server on the loopback interface."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from bids_idgcn.cli.data import main

FILES = "Outputs/cpac/nofilt_noglobal/rois_ho"


class Bucket(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        path = server.root / self.path.lstrip("/")
        server.requests.append(path.name)
        if not path.is_file():
            self.send_error(404)
            return
        if server.barrier and path.suffix == ".1D":
            server.barrier.wait(timeout=20)
        content = path.read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        cut = server.requests.count(path.name) <= server.cuts.get(path.name, 0)
        self.wfile.write(content[: len(content) // 2] if cut else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def bucket(make_pcp, monkeypatch):
    """``cuts`` says how often a file breaks off; ``barrier`` holds requests until enough wait."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Bucket) as server:
        server.root, server.requests, server.cuts, server.barrier = make_pcp(FILES), [], {}, None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def download(bucket, *options, prefix=""):
    url = f"http://127.0.0.1:{bucket.server_port}/{prefix}"
    return main(["abide", str(bucket.root.parent / "abide"), "--base-url", url, *options])


def contents(root):
    paths = [root / "participants.tsv", *root.glob("sub-*/func/*")]
    return {path.name: path.read_bytes() for path in paths}


def test_parallel_download_equals_an_import_of_the_papers_sites(bucket, tmp_path):
    bucket.barrier = threading.Barrier(4)
    assert download(bucket) == 0
    local = tmp_path / "local"
    assert main(["abide", str(local), "--from", str(bucket.root), "--sites", "paper"]) == 0
    assert contents(tmp_path / "abide") == contents(local)
    assert (local / "sub-0090001").is_dir()  # its FILE_ID is no_filename


def test_both_atlases_are_fetched_from_their_own_folders(bucket, make_pcp, tmp_path):
    make_pcp(FILES.replace("_ho", "_cc200"), "rois_cc200")
    assert download(bucket, "--derivative", "rois_ho", "rois_cc200") == 0
    assert "Pitt_0090002_rois_cc200.1D" in bucket.requests
    assert len(list((tmp_path / "abide").glob("sub-*/func/*.tsv"))) == 8


def test_broken_connection_is_tried_again(bucket):
    bucket.cuts["Pitt_0090002_rois_ho.1D"] = 1
    assert download(bucket) == 0
    assert bucket.requests.count("Pitt_0090002_rois_ho.1D") == 2


def test_second_run_fetches_only_what_is_incomplete(bucket, tmp_path, capsys):
    last = "UCLA_2_0090005_rois_ho.1D"
    bucket.cuts[last] = 99
    assert download(bucket) == 66
    assert "Run the same command again" in capsys.readouterr().err
    assert not list((tmp_path / "abide").rglob(last))
    assert not (tmp_path / "abide" / "participants.tsv").exists()
    bucket.cuts.clear()
    bucket.requests.clear()
    assert download(bucket) == 0
    assert bucket.requests == [last]


def test_file_that_the_server_lacks_is_named(bucket, tmp_path, caplog):
    (bucket.root / FILES / "CMU_b_0090003_rois_ho.1D").unlink()
    assert download(bucket, "--sites", "all") == 0
    assert "left out: CMU_b_0090003" in caplog.text
    assert len(list((tmp_path / "abide").glob("sub-*"))) == 4


def test_wrong_address_points_at_the_option(bucket, capsys):
    assert download(bucket, prefix="elsewhere") == 66
    assert "--base-url" in capsys.readouterr().err
    assert download(bucket) == 0


def test_a_local_copy_goes_on_from_a_failed_download(bucket, capsys):
    bucket.cuts["Pitt_0090002_rois_ho.1D"] = 99
    assert download(bucket) == 66
    assert "local copy with --from" in capsys.readouterr().err
    assert download(bucket, "--from", str(bucket.root)) == 0


def test_a_mirror_without_the_files_points_at_the_option(bucket, make_pcp, capsys):
    assert download(bucket, "--derivative", "rois_cc200") == 66
    assert "Check --base-url" in capsys.readouterr().err
    make_pcp(f"mirror/{FILES}".replace("_ho", "_cc200"), "rois_cc200")
    assert download(bucket, "--derivative", "rois_cc200", prefix="mirror") == 0
