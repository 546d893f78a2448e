"""Run a command beside a one-node Slurm and an sshd, which listen on loopback only."""

import fcntl
import getpass
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

FOLDER = "RETRELLIS_TEST_CLUSTER"  # in the command's environment: the scratch folder
PACKAGES = ("slurm-wlm", "munge", "openssh-server", "openssh-client")

# The Slurm executor drops SLURM_CONF before it calls srun, so only this place will do.
_LINK = Path("/etc/slurm/slurm.conf")
_OTHER_PLACES = ("/etc/slurm-llnl", "/usr/local/etc", "/run/slurm/conf")
_PREFIX = "retrellis-cluster-"
_SSHD_JAIL = Path("/run/sshd")  # root's sshd needs it
_DAEMONS = ("sshd", "slurmd", "slurmctld", "munged")  # in the order of stopping
# A small node, which a small corpus must fit. Its GPU is a stand-in.
_SLURM = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/state/slurmctld.pid
SlurmdPidFile={folder}/state/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
KillWait=2
MinJobAge=3600
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES
PartitionName=short Nodes=ALL
PartitionName=gpus Nodes=ALL
"""
_SSHD = """\
ListenAddress 127.0.0.1:{ports[2]}
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
AuthenticationMethods publickey
PidFile none
PermitUserRC no
StrictModes no
UsePAM no
"""
_SSH = """\
Host closed
  Port {ports[3]}
Host *
  HostName 127.0.0.1
  Port {ports[2]}
  HostKeyAlias test
  BatchMode yes
  IdentityFile {folder}/user_key
  IdentitiesOnly yes
  IdentityAgent none
  UserKnownHostsFile {folder}/known_hosts
  GlobalKnownHostsFile /dev/null
"""


def processes():
    """Each one's arguments, by its id."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if line := path.read_bytes().decode(errors="replace"):
                found[int(path.parent.name)] = line.split("\0")
    return found


def wait_for(condition, seconds=120):
    """Its first value that is true."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > end:
            raise TimeoutError(f"{condition} is still false after {seconds} s")
        time.sleep(0.1)
    return value


def _as_root(*words):
    subprocess.run([*(["sudo"] if os.getuid() else []), *words], check=True)


def _recover():
    """Clear away what a killed run left."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        if folder.stat().st_uid == os.getuid():
            with (folder / "lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    sys.exit(f"The cluster tests are running already, in {folder}.")
                _stop(folder)
    if _LINK.is_symlink() and not _LINK.exists() and _is_ours(_LINK.readlink().parent):
        _as_root("rm", _LINK)  # a reboot emptied the temporary folder


def _is_ours(folder):
    return folder.name.startswith(_PREFIX)


def _refuse_another_slurm():
    signs = [f"${name}" for name in ("SLURM_CONF", "SLURM_CONF_SERVER") if name in os.environ]
    places = [_LINK, *(Path(folder, "slurm.conf") for folder in _OTHER_PLACES)]
    signs += [str(path) for path in places if os.path.lexists(path)]
    signs += [
        f"{name} is running as process {id}"
        for id, words in processes().items()
        if (name := Path(words[0]).name) in ("slurmctld", "slurmd", "slurmdbd")
    ]
    if signs:
        sys.exit(f"This machine has a Slurm set-up, which is left alone: {'; '.join(signs)}.")


def _start(folder, stack):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(3)]
        ports = [one.getsockname()[1] for one in sockets]
    closed = stack.enter_context(socket.socket())  # ours for the whole run, but it never listens
    closed.bind(("127.0.0.1", 0))
    fields = {"folder": folder, "ports": [*ports, closed.getsockname()[1]]}
    fields |= {"host": socket.gethostname().partition(".")[0], "user": getpass.getuser()}
    for name, text in {"slurm.conf": _SLURM, "sshd_config": _SSHD, "ssh_config": _SSH}.items():
        (folder / name).write_text(text.format(**fields))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    for name in ("state", "spool"):
        (folder / name).mkdir()
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known_hosts").write_text("test " + (folder / "host_key.pub").read_text())
    subprocess.run(["/usr/sbin/mungekey", "-c", "-k", folder / "munge.key"], check=True)
    _as_root("ln", "-s", folder / "slurm.conf", _LINK)
    if not os.getuid() and not _SSHD_JAIL.exists():
        (folder / "made_jail").touch()
        _SSHD_JAIL.mkdir(0o755)

    def launch(name, *arguments):
        with (folder / f"{name}.log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            # In its own session, Ctrl-C leaves it up to cancel the jobs.
            words = [f"/usr/sbin/{name}", *arguments]
            daemon = subprocess.Popen(words, cwd=folder, start_new_session=True, **streams)
        (folder / f"{name}.id").write_text(str(daemon.pid))

    files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
    launch("munged", "-F", *(f"--{key}={folder}/munge.{end}" for key, end in files.items()))
    launch("sshd", "-D", "-e", "-f", folder / "sshd_config")
    try:
        wait_for((folder / "munge.socket").exists, 30)
        launch("slurmctld", "-D", "-f", folder / "slurm.conf")
        launch("slurmd", "-D", "-f", folder / "slurm.conf")
        wait_for(lambda: "idle" in _output("sinfo", "-ho", "%t").split(), 30)
        wait_for(lambda: _output("ssh", "-nF", folder / "ssh_config", "node", "echo up"), 10)
    except TimeoutError:
        logs = "".join(path.read_text() for path in folder.glob("*.log"))
        sys.exit(f"{logs}\nThe daemons did not start.")


def _output(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout


def _stop(folder):
    def running(name):
        """Its id, unless that has gone to another process."""
        with suppress(FileNotFoundError, ValueError):
            id = int((folder / f"{name}.id").read_text())
            return id if str(folder) in " ".join(processes().get(id, ())) else None
        return None

    is_linked = _LINK.is_symlink() and _LINK.readlink() == folder / "slurm.conf"
    if is_linked and running("slurmctld"):
        own = ["env", f"SLURM_CONF={folder}/slurm.conf"]
        if jobs := _output(*own, "squeue", "-ho", "%i").split():
            _output(*own, "scancel", *jobs)
            with suppress(TimeoutError):
                wait_for(lambda: not _output(*own, "squeue", "-h"), 15)
    for name in _DAEMONS:
        for number in (signal.SIGTERM, signal.SIGKILL):
            if id := running(name):
                with suppress(ProcessLookupError, TimeoutError):
                    os.kill(id, number)
                    wait_for(lambda name=name: not running(name), 10)
    if is_linked:
        _as_root("rm", _LINK)
    if (folder / "made_jail").exists():
        with suppress(OSError):
            _SSHD_JAIL.rmdir()
    shutil.rmtree(folder)


def main(command):
    _recover()
    _refuse_another_slurm()
    subprocess.run([Path(__file__).with_name("install.sh"), *PACKAGES], check=True)
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    for number in endings:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX))
    with ExitStack() as stack:
        fcntl.flock(stack.enter_context((folder / "lock").open("w")), fcntl.LOCK_EX)
        try:
            folder.chmod(0o755)  # munged insists
            _start(folder, stack)
            return subprocess.call(command, env=os.environ | {FOLDER: str(folder)})
        finally:
            for number in endings:
                signal.signal(number, signal.SIG_IGN)
            _stop(folder)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
