"""Objects for the samples that process_event gets, by the size of their raw data."""

import struct

EVTYPE_GENERIC, EVTYPE_PEBS, EVTYPE_PEBS_LL, EVTYPE_IBS = range(4)


class PerfEvent:
    event_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_GENERIC) -> None:
        self.name, self.comm, self.dso, self.symbol = name, comm, dso, symbol
        self.raw_buf, self.ev_type = raw_buf, ev_type
        PerfEvent.event_num += 1

    def _unpack(self, names: str, offset: int) -> None:
        words = struct.unpack_from(f"{len(names.split())}Q", self.raw_buf, offset)
        vars(self).update(zip(names.split(), words))

    def show(self) -> None:
        print(f"PMU event: name={self.name:>12}, symbol={self.symbol:>24}, "
              f"comm={self.comm:>8}, dso={self.dso:>12}")


class PebsEvent(PerfEvent):
    """Has the registers of an Intel PEBS record as attributes."""

    pebs_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_PEBS) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        self._unpack("flags ip ax bx cx dx si di bp sp", 0)
        PebsEvent.pebs_num += 1


class PebsNHM(PebsEvent):
    """Also has the address, the source and the latency of a load."""

    pebs_nhm_num = 0

    def __init__(self, name: str, comm: str, dso: str, symbol: str, raw_buf: bytes,
                 ev_type: int = EVTYPE_PEBS_LL) -> None:
        super().__init__(name, comm, dso, symbol, raw_buf, ev_type)
        self._unpack("status dla dse lat", 144)
        PebsNHM.pebs_nhm_num += 1


def create_event(name: str, comm: str, dso: str, symbol: str, raw_buf: bytes) -> PerfEvent:
    kinds: dict[int, type[PerfEvent]] = {144: PebsEvent, 176: PebsNHM}
    return kinds.get(len(raw_buf), PerfEvent)(name, comm, dso, symbol, raw_buf)
