"""Triggers once over the text protocol, and prints what is there: python text_client.py HOST PORT"""

import socket
import sys
from urllib.parse import quote, unquote


def trigger(host, port, part):
    """The verdict, and for each object its label, x, y, angle, height and state. A closed line is an error."""
    with socket.create_connection((host, port), timeout=10) as line, line.makefile(encoding="ascii") as replies:
        line.sendall(f"TRIGGER,{quote(part)}\r\n".encode())
        verdict, count, answered, _job, cause, *fields = map(unquote, replies.readline().rstrip().split(","))
    if verdict == "ERROR" or answered != part:
        raise RuntimeError(f"no answer for {part}: {cause}")
    return verdict, [fields[6 * at : 6 * at + 6] for at in range(int(count))]


if __name__ == "__main__":
    verdict, objects = trigger(sys.argv[1], int(sys.argv[2]), "part-1")
    print(verdict, *(" ".join(each) for each in objects), sep="\n")
