"""The table of AMD's architectures: their register files, and how many waves a SIMD holds."""

from dataclasses import dataclass

from regfuse.support.errors import InputError
from regfuse.support.wording import listed

FALLBACK_ARCH = "gfx1030"


@dataclass(frozen=True)
class AmdArchitecture:
    name: str
    registers: int  # in a SIMD, for each lane of a 64-lane wave
    register_unit: int  # they are given out in multiples of this, to such a wave
    max_waves: int
    max_thread_registers: int = 256
    mesa_families: tuple[str, ...] = ()  # Mesa's names for such chips; its versions differ

    @property
    def shared_bytes(self) -> int:
        """What four SIMDs share: a compute unit's memory, or from gfx10 on, a pair's."""
        return (160 if self.name == "gfx950" else 128 if self.is_rdna else 64) * 1024

    @property
    def is_rdna(self) -> bool:
        """gfx10 and later, whose waves can also have 32 lanes."""
        return self.name.startswith("gfx1")

    def waves_for_registers(self, registers: int, wave_size: int) -> int:
        # Half as many lanes get twice as many registers from the same file.
        scale = 64 // wave_size
        units = -(-max(1, registers) // (self.register_unit * scale))
        return min(self.max_waves, self.registers // self.register_unit // units)

    def register_steps(self, wave_size: int) -> list[int]:
        """The largest register count at each number of waves, ascending."""
        counts = range(1, self.max_thread_registers + 1)
        return list({self.waves_for_registers(count, wave_size): count for count in counts}.values())


ARCHITECTURES = {
    arch.name: arch
    for arch in (
        AmdArchitecture("gfx803", 256, 4, 10, mesa_families=("fiji", "polaris10", "polaris11", "polaris12")),
        AmdArchitecture("gfx900", 256, 4, 10, mesa_families=("vega10",)),
        AmdArchitecture("gfx902", 256, 4, 10, mesa_families=("raven",)),
        AmdArchitecture("gfx906", 256, 4, 10, mesa_families=("vega20",)),
        AmdArchitecture("gfx908", 256, 4, 10),
        AmdArchitecture("gfx90a", 512, 8, 8, max_thread_registers=512),
        AmdArchitecture("gfx90c", 256, 4, 10, mesa_families=("renoir",)),
        AmdArchitecture("gfx942", 512, 8, 8, max_thread_registers=512),
        AmdArchitecture("gfx950", 512, 8, 8, max_thread_registers=512),
        AmdArchitecture("gfx1010", 512, 4, 20, mesa_families=("navi10",)),
        AmdArchitecture("gfx1012", 512, 4, 20, mesa_families=("navi14",)),
        AmdArchitecture("gfx1030", 512, 8, 16, mesa_families=("navi21", "sienna_cichlid")),
        AmdArchitecture("gfx1031", 512, 8, 16, mesa_families=("navi22", "navy_flounder")),
        AmdArchitecture("gfx1032", 512, 8, 16, mesa_families=("navi23", "dimgrey_cavefish")),
        AmdArchitecture("gfx1033", 512, 8, 16, mesa_families=("vangogh",)),
        AmdArchitecture("gfx1034", 512, 8, 16, mesa_families=("navi24",)),
        AmdArchitecture("gfx1035", 512, 8, 16, mesa_families=("rembrandt",)),
        AmdArchitecture("gfx1036", 512, 8, 16, mesa_families=("raphael_mendocino", "gfx1036")),
        AmdArchitecture("gfx1100", 768, 12, 16, mesa_families=("navi31", "gfx1100")),
        AmdArchitecture("gfx1101", 768, 12, 16, mesa_families=("navi32", "gfx1101")),
        AmdArchitecture("gfx1102", 512, 8, 16, mesa_families=("navi33", "gfx1102")),
        AmdArchitecture("gfx1103", 512, 8, 16, mesa_families=("phoenix", "gfx1103_r1", "gfx1103")),
        AmdArchitecture("gfx1150", 512, 8, 16, mesa_families=("strix1", "gfx1150")),
        AmdArchitecture("gfx1151", 768, 12, 16, mesa_families=("strix_halo", "gfx1151")),
        AmdArchitecture("gfx1200", 768, 12, 16, mesa_families=("gfx1200",)),
        AmdArchitecture("gfx1201", 768, 12, 16, mesa_families=("gfx1201",)),
    )
}


def is_amd(name: str | None) -> bool:
    return bool(name and name.startswith("gfx"))


def architecture(name: str) -> AmdArchitecture:
    if name not in ARCHITECTURES:
        raise InputError(f"unknown architecture '{name}'", f"Choose one of {listed(ARCHITECTURES, most=40)}.")
    return ARCHITECTURES[name]
