"""Memory that a plan allocates while it runs: poisoned, guarded and inspected like its buffers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from msgspec import structs

from hipclaim.claims.findings import Finding
from hipclaim.claims.verdict import Outcome
from hipclaim_runner.case.blame import EarlyEnd
from hipclaim_runner.case.conditions import REPEATS, SPOT_CHECK, Conditions
from hipclaim_runner.case.kernels.surroundings import find_stray_writes, islands_of
from hipclaim_runner.case.kernels.tallies import Tallies, first_place
from hipclaim_runner.case.memory.arena import Arena, Region
from hipclaim_runner.case.prepared_device import PreparedDevice
from hipclaim_runner.case.strays import stray_write
from hipclaim_runner.devices.errors import DeviceError, OutOfMemory

# Loans that are back are inspected together, since that takes a wait for the device.
_MOST_UNINSPECTED = 64


@dataclass
class _Loan:
    region: Region
    poison: int
    output: str | None = None

    def located(self, finding: Finding, address: int) -> Finding:
        return structs.replace(
            finding,
            tensor=self.output,
            buffer="output" if self.output else "allocation",
            offset=address - self.region.address,
            nbytes=self.region.nbytes,
        )


class _LoanArena(Arena):
    def release_one(self, region: Region) -> None:
        others = [mapping for mapping in self._in_use if mapping is not region.mapping]
        self._in_use = [region.mapping]
        self.release()
        self._in_use = others


class Loans:
    """A `Lender`. A loan may outlive its case, as a table that a function keeps does."""

    def __init__(self, prepared: PreparedDevice) -> None:
        self._prepared, self._device = prepared, prepared.device
        self._kept_bytes = prepared.kept_bytes // 4
        self._arena = _LoanArena(prepared.device, self._kept_bytes)
        self._conditions: Conditions | None = None
        self._out: dict[int, _Loan] = {}
        self._back: list[_Loan] = []
        self._mapped_bytes = 0  # Of both.
        self._faults: list[Finding] = []
        self._warnings: dict[str, None] = {}
        self._unguarded: str | None = None

    @property
    def poison(self) -> int | None:
        return self._conditions.poison if self._conditions else None

    @property
    def wants_variety(self) -> bool:
        now = self._conditions
        return now is not None and now.reverse and now not in REPEATS

    @property
    def is_spot_check(self) -> bool:
        return self._conditions == SPOT_CHECK

    @contextmanager
    def checked(self, conditions: Conditions) -> Iterator[None]:
        """Around one run of a plan, and the wait for it. Raises `EarlyEnd`."""
        self._conditions, self._faults = conditions, []
        try:
            yield
        except EarlyEnd as end:
            if isinstance(cause := end.__cause__, DeviceError) and cause.address is not None:
                end.findings = tuple(self._located(f, cause.address) for f in end.findings)
            if end.outcome is not Outcome.CRASHED:
                self._inspect_all()  # So that no later case is blamed.
            raise
        finally:
            self._conditions = None
        self._inspect_all()
        if self._faults:
            raise EarlyEnd(Outcome.WRONG, self._faults[0])

    def lend(self, nbytes: int, alignment: int) -> int:
        prepared, conditions = self._prepared, self._conditions
        assert conditions is not None
        waiting = sum(loan.region.mapping.nbytes for loan in self._back)
        if len(self._back) >= _MOST_UNINSPECTED or waiting > self._kept_bytes:
            self._device.synchronize()
            self._reclaim()
        if self._mapped_bytes + nbytes > prepared.usable_bytes:
            return 0
        try:
            region = self._arena.place(((0, nbytes),), alignment, conditions.placement)
        except OutOfMemory:
            return 0
        self._out[region.address] = _Loan(region, conditions.poison)
        self._mapped_bytes += region.mapping.nbytes
        for address, length in region.islands:
            self._device.set_bytes(address, conditions.poison, length)
        self._device.lend_also(region.address, nbytes)
        return region.address

    def take_back(self, address: int) -> None:
        self._back.append(self._out.pop(address))

    def name(self, address: int, label: str) -> bool:
        if loan := self._out.get(address):
            loan.output = label
        return loan is not None

    def warn(self, text: str) -> None:
        self._warnings[text] = None

    def note_unguarded(self, why: str) -> None:
        self._unguarded = self._unguarded or why

    def take_notes(self) -> tuple[list[str], str | None]:
        """The warnings, and why a result was unguarded, since this was last called."""
        notes = list(self._warnings), self._unguarded
        self._warnings, self._unguarded = {}, None
        return notes

    def close(self) -> None:
        """Those that are still out stay mapped, since their tensors may yet be read."""
        while self._back:
            self._release(self._back.pop())
        self._arena.drop_idle()

    def _inspect_all(self) -> None:
        self._reclaim()
        self._inspect(list(self._out.values()))

    def _reclaim(self) -> None:
        back, self._back = self._back, []
        self._inspect(back)
        for loan in reversed(back):
            self._release(loan)

    def _release(self, loan: _Loan) -> None:
        self._device.take_back(loan.region.address)
        self._arena.release_one(loan.region)
        self._mapped_bytes -= loan.region.mapping.nbytes

    def _inspect(self, loans: Sequence[_Loan]) -> None:
        if not loans:
            return
        tallies = Tallies(self._prepared, len(loans))
        for poison in {loan.poison for loan in loans}:
            islands = [
                island
                for position, loan in enumerate(loans)
                if loan.poison == poison
                for island in islands_of(loan.region, tallies.slot(position), skip_buffer=True)
            ]
            find_stray_writes(self._prepared, islands, poison)
        for loan, tally in zip(loans, tallies.read(), strict=True):
            if stray := stray_write(self._device, loan.region, loan.poison, tally):
                self._faults.append(loan.located(stray, first_place(tally)))
            if tally["count"]:
                self._mend(loan)

    def _mend(self, loan: _Loan) -> None:
        """The poison around it."""
        region = loan.region
        [(start, length)], end = region.islands, region.address + region.nbytes
        self._device.set_bytes(start, loan.poison, region.address - start)
        self._device.set_bytes(end, loan.poison, start + length - end)

    def _located(self, fault: Finding, address: int) -> Finding:
        for loan in (*self._out.values(), *self._back):
            start, length = loan.region.mapping.reserved
            if start <= address < start + length:
                return loan.located(fault, address)
        return fault
