"""A robot's side of a pick-and-place cell, over the text protocol: python pick_and_place.py HOST PORT [CYCLES]

docs/guide.md sets up a simulated cell for it. The moves are only printed: put your controller's in `move`.
"""

import socket
import sys
from urllib.parse import unquote

BINS = {"bracket": (550, 200), "cam": (550, 300)}
REJECTS = (550, -200)


def move(x, y, angle, height, to):
    print(f"  grip at ({x:.2f}, {y:.2f}), {height:.1f} mm up, turned by {angle:.1f}; release at {to}")


def cycle(ask, part):
    verdict, _count, answered, _job, cause, *fields = ask(f"TRIGGER,{part}")
    if verdict == "ERROR" or answered != part:
        sys.exit(f"{part}: no answer ({cause}), so the robot stays still")
    print(f"{part}: {verdict} {cause}".rstrip())
    for label, *place, state in (fields[at : at + 6] for at in range(0, len(fields), 6)):
        if state in ("ok", "faulty"):
            move(*map(float, place), to=BINS[label] if state == "ok" else REJECTS)
        else:
            print(f"  leave {label}: it is {state}")


with socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=10) as line, line.makefile() as replies:

    def ask(request):
        line.sendall(f"{request}\r\n".encode())
        return [unquote(each) for each in replies.readline().rstrip().split(",")]

    if (reply := ask("JOB,plates"))[0] != "OK":
        sys.exit(f"the job cannot be chosen: {reply[-1]}")
    for number in range(int(sys.argv[3]) if sys.argv[3:] else 3):
        cycle(ask, f"tray-{number + 1}")
