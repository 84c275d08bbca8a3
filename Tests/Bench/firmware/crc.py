"""CRC-64 on the host, beside ISA-L's SSE routine."""

from Bench.firmware import timing
from Bench.report import Report, Row

LENGTHS = {"512 bytes": 512, "4 KiB": 4 << 10, "256 KiB": 256 << 10}


def run():
    rates = {name: timing.time_crc(length) for name, length in LENGTHS.items()}
    rows = [
        Row.at_least(0.9, f"CRC-64 of {name}", "ISA-L's SSE routine", rate["ours"] / rate["isal"], "x")
        for name, rate in rates.items()
    ]
    largest = rates["256 KiB"]
    rows.append(Row("CRC-64 of 256 KiB, by table", "ISA-L's SSE routine", largest["table"] / largest["isal"], "x"))
    return Report(rows, details={"bytes_per_second": rates})
