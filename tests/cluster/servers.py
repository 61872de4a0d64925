"""RabbitMQ and PostgreSQL from ./.cluster, with every listener on loopback and on a free port."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

import psutil

from tests.support.processes import Process, accepts, free_port, until

CHECKOUT = Path(__file__).parents[2]
PROGRAMS = CHECKOUT / ".cluster"
USER, PASSWORD = "motewatch", "s3cret/w@rd"
NO_SPINNING = "+sbwt none +sbwtdcpu none +sbwtdio none"
LOGIN = f"{USER}:{quote(PASSWORD, safe='')}"


def installed():
    return (PROGRAMS / "installed").exists()


class Server(Process):
    def start(self):
        super().start()
        try:
            until(lambda: self.popen.poll() is not None or self.answers(), 240, 0.1)
        except BaseException:
            self.kill()
            raise
        assert self.popen.poll() is None, self.output

    def kill(self):
        """Its helper processes too, as a power cut would."""
        self.popen.send_signal(signal.SIGSTOP)  # so that it starts no more
        family = psutil.Process(self.popen.pid).children(recursive=True)
        for helper in family:
            with suppress(psutil.NoSuchProcess):
                helper.kill()
        super().kill()
        psutil.wait_procs(family, 10)

    def revive(self):
        if self.popen.poll() is not None:
            self.start()


class RabbitMQ(Server):
    """With the shipped configuration, except that the tests' MQTT clients need not log in."""

    def __init__(self, folder, epmd_port):
        self.port, self.mqtt_port = free_port(), free_port()
        self.url = f"amqp://{LOGIN}@127.0.0.1:{self.port}?mqtt_port={self.mqtt_port}"
        shipped = files("motewatch_config")
        own = {
            "listeners.tcp.1": f"127.0.0.1:{self.port}",
            "mqtt.listeners.tcp.1": f"127.0.0.1:{self.mqtt_port}",
            "default_user": USER,
            "default_pass": PASSWORD,
            "anonymous_login_user": USER,
            "anonymous_login_pass": PASSWORD,
            "mqtt.allow_anonymous": "true",
            "disk_free_limit.absolute": "50MB",
        }
        lines = (shipped / "rabbitmq.conf").read_text().splitlines()
        lines = [line for line in lines if line.partition(" = ")[0] not in own]
        lines += [f"{name} = {value}" for name, value in own.items()]
        folder.mkdir()
        (folder / "rabbitmq.conf").write_text("\n".join([*lines, ""]))
        (folder / "plugins").write_text((shipped / "rabbitmq-plugins").read_text())
        environment = {
            "PATH": f"{PROGRAMS / 'bin'}:{os.environ['PATH']}",
            "HOME": folder,
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": epmd_port,
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": "motewatch@localhost",
            "RABBITMQ_DIST_PORT": free_port(),
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_ALLOW_INPUT": "true",  # the script then becomes the server, not its parent
            "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": f"-noinput {NO_SPINNING}",
        }
        script = PROGRAMS / "lib/rabbitmq/sbin/rabbitmq-server"
        environment = {name: str(value) for name, value in environment.items()}
        super().__init__([script], folder / "log", env=environment, cwd=folder)

    def answers(self):
        return accepts(self.port) and accepts(self.mqtt_port)


class PostgreSQL(Server):
    """It will not run as root, so root runs it as `nobody`."""

    def __init__(self, folder):
        self.port = free_port()
        folder.mkdir()
        (folder / "password").write_text(PASSWORD)
        options, programs = {"cwd": folder, "env": {"PATH": os.defpath}}, PROGRAMS
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in folder, folder / "password":
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
            if subprocess.run(["test", "-x", PROGRAMS / "bin/postgres"], **options).returncode:
                # Only root may enter the checkout, and the programs hold their own paths.
                subprocess.run([CHECKOUT / ".ci/install-cluster", folder], check=True)
                programs = folder / PROGRAMS.name
        # A locale that does not sort by bytes, like most real databases'.
        create = "-D data -A scram-sha-256 --pwfile password -E UTF8 --no-sync --locale C"
        create += f" --locale-provider icu --icu-locale en -U {USER}"
        done = subprocess.run(
            [programs / "bin/initdb", *create.split()], capture_output=True, text=True, **options
        )
        assert done.returncode == 0, done.stderr
        serve = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories="
        super().__init__([programs / "bin/postgres", *serve.split()], folder / "log", **options)

    def url(self, database="postgres"):
        return f"postgresql://{LOGIN}@127.0.0.1:{self.port}/{database}"

    def sql(self, statement, *values, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement, values or None)
            return cursor.fetchall() if cursor.description else None

    def answers(self):
        import psycopg

        with suppress(psycopg.OperationalError):
            return self.sql("SELECT 1")


@contextmanager
def running():
    """Both servers, which leave no process and no file behind."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="motewatch-cluster-")))
        folder.chmod(0o711)
        postgres = PostgreSQL(folder / "postgres")
        stack.callback(postgres.stop, signal.SIGQUIT)
        port = free_port()
        command = [PROGRAMS / "bin/epmd", "-address", "127.0.0.1", "-port", port]
        stack.callback(Process(command, folder / "epmd.log").kill)
        until(lambda: accepts(port))
        rabbit = RabbitMQ(folder / "rabbitmq", port)
        stack.callback(lambda: rabbit.popen.poll() is None and rabbit.kill())
        yield rabbit, postgres
