"""The faults, by what they strike.

Each fault takes the run last, and gives the function that strikes, or None while there is no fit target.
"""

GROUP_TIMEOUT_SECONDS = 3
OUTAGE_SECONDS = 2
TIMEOUT_SECONDS = 240
