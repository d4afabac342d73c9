"""Random statements on arrays. Only cells that have been written are read, and each is within its domain."""

from collections.abc import Callable
from dataclasses import replace
from math import prod

from bench.campaign.kernels import tree
from bench.campaign.kernels.arithmetic import binary, literal, select, within
from bench.campaign.kernels.expressions import COUNT, WIDTHS
from bench.campaign.kernels.scalars import Scalars
from bench.campaign.kernels.scope import Domain, Scope, Table
from bench.campaign.kernels.tree import Apply, Array, Assign, Expression, If, Statement, Variable, everything

_SHAPES = ((2,), (4,), (5,), (8,), (16,), (21,), (40,), (70,), (2, 4), (3, 5), (4, 8), (2, 3, 4))
_ADDRESS = 64, everything(64)


def writable(scope: Scope) -> list[Table]:
    return [table for table in scope.tables if table.array.home != "constant" and not table.is_copy]


def addressable(scope: Scope) -> list[Table]:
    return [table for table in writable(scope) if table.array.home != "vector"]


class Arrays(Scalars):
    def constant_table(self, domain: Domain | None = None, shape: tuple[int, ...] = (6,)) -> Table:
        domain = domain or replace(self.domain(WIDTHS), accumulates=False)
        contents = tuple(self.member(domain) for _ in range(prod(shape)))
        return Table(Array(self.name("table"), shape, (domain.bits,), "constant", contents), (domain,), 6)

    def new_array(self, scope: Scope) -> list[Statement]:
        pick, shape = self.random.choice, self.random.choice(_SHAPES)
        fields = pick((2, 3)) if prod(shape) <= 16 and self.chance(0.2) else 1
        domains = tuple(replace(self.domain((1, 8, 32, *WIDTHS)), used_bits=None) for _ in range(fields))
        domains = tuple(replace(domain, count=min(domain.count, 64)) for domain in domains)
        home = "global" if self.chance(0.15) else "local"
        array = Array(self.name("a"), shape, tuple(domain.bits for domain in domains), home)
        start: list[Statement]
        table, way = Table(array, domains, shape[0]), pick(("fill", "fill", "list", "loop", "part"))
        if way == "fill" and (byte := self._fill_byte(scope, table)):
            start = [tree.Fill(array, (), byte)]
        elif way == "list" and fields == 1 and domains[0].bits > 1:
            if self.chance(0.6):
                return self._new_copy(scope, replace(table, is_copy=True))
            start = [tree.Copy(array, (), self.constant_table(domains[0], shape).array, ())]
        else:
            table = replace(table, written=self.random.randint(1, shape[0])) if way == "part" else table
            start = self.each_cell(
                table, lambda cells: [Assign(c, self.of(scope, domains[c.field], 0)) for c in cells]
            )
        scope.tables.append(table)
        return [tree.Declare(array), *start]

    def _new_copy(self, scope: Scope, table: Table) -> list[Statement]:
        """A copy of a constant table, of which at most a few known cells then change."""
        array = table.array
        source = self.constant_table(table.domains[0], array.shape).array
        body: list[Statement] = [tree.Copy(array, (), source, ())]
        if self.chance(0.4):
            body = self.each_cell(table, lambda cells: [Assign(c, replace(c, array=source)) for c in cells])
        for _ in range(self.random.choice((0, 1, 1, 2))):
            indices = tuple(literal(32, self.random.randrange(extent)) for extent in array.shape)
            change = self._changed(scope, table, self.cell(scope, table, indices))
            body += [If(self.flag(scope), change)] if self.chance(0.5) else change
        reads = [self.hashed(self.cell(scope, table)) for _ in range(2)]
        scope.tables.append(table)
        return [tree.Declare(array), *body, *reads]

    def counted_buffer(self, scope: Scope) -> list[Statement]:
        """An array in two halves, of each of which the count says how much is used."""
        bits, half = self.random.choice(WIDTHS), self.random.choice((4, 8, 24))
        array, counter = (
            Array(self.name("buffer"), (2 * half,), (bits,)),
            Variable(32, (0, half), self.name("k")),
        )
        indices = counter, self.binary("add", counter, half)
        cells = [tree.Cell(bits, everything(bits), array, (index,)) for index in indices]
        writes: list[Statement] = [Assign(cell, self.any(scope, bits, 1)) for cell in cells]
        goes_on = binary("ult", counter, binary("umin", COUNT, half))
        statements: list[Statement] = [tree.Declare(array)]
        for body in writes, list[Statement](map(self.hashed, cells)):
            step = Assign(counter, self.binary("add", counter, 1))
            loop = tree.Loop(self.name("used"), goes_on, body, step, is_rolled=self.chance(0.7))
            statements += Assign(counter, literal(32, 0)), loop
        return statements

    def _fill_byte(self, scope: Scope, table: Table) -> Expression | None:
        if table.array.fields == (8,) and self.chance(0.5):
            return self.of(scope, table.domains[0], 0)
        fitting = (n for n in (0, -1) if all(within((n, n), domain.span) for domain in table.domains))
        return next((literal(8, n) for n in fitting if n == 0 or 1 not in table.array.fields), None)

    def each_cell(
        self, table: Table, statements_for: Callable[[list[tree.Cell]], list[Statement]]
    ) -> list[Statement]:
        """A loop nest over the cells that may be read."""
        if table.has_fixed_indices:
            cells = (self.cell(Scope(), table, (literal(32, lane),)) for lane in range(table.written))
            return [statement for cell in cells for statement in statements_for([cell])]
        counters = tuple(Variable(32, (0, extent), self.name("k")) for extent in table.extents)
        fields = enumerate(table.domains)
        body = statements_for([tree.Cell(d.bits, d.span, table.array, counters, n) for n, d in fields])
        for counter in reversed(counters):
            goes_on, step = binary("slt", counter, counter.span[1]), self.binary("add", counter, 1)
            loop = tree.Loop(self.name("cells"), goes_on, body, Assign(counter, step), self.chance(0.5))
            body = [Assign(counter, literal(32, 0)), loop]
        return body

    def write(self, scope: Scope) -> list[Statement]:
        table = self.random.choice(writable(scope))
        if table.has_fixed_indices:
            return self._changed(scope, table, self.cell(scope, table))
        indices = [Variable(32, (0, extent - 1), self.name("at")) for extent in table.extents]
        setup = [Assign(at, self.below(scope, 32, at.span[1] + 1)) for at in indices]
        write = self._changed(scope, table, self.cell(scope, table, tuple(indices)))
        if self.chance(0.25):  # an index that is often out of range, and then unused
            setup[0].value = self.any(scope, 32, 1)
            write = [If(binary("ult", indices[0], table.written), write)]
        return [*setup, *write]

    def _changed(self, scope: Scope, table: Table, cell: tree.Cell) -> list[Statement]:
        domain = table.domains[cell.field]
        return (
            [Assign(cell, self.of(scope, domain))] if self.chance(0.5) else self.stepped(scope, cell, domain)
        )

    def read_between_barriers(self, scope: Scope) -> list[Statement]:
        """Loads that follow barriers, and perhaps a store that may change what they read."""
        tables = [scope.tables[0], self.random.choice(scope.tables)]
        reads = [self.hashed(self.cell(scope, table)) for table in tables]
        change = self.write(scope) if writable(scope) and self.chance(0.5) else []
        return [tree.Barrier(), *change, tree.Barrier(), *reads]

    def move_rows(self, scope: Scope) -> list[Statement]:
        table = self.random.choice(addressable(scope))
        target, source = ((self.index(scope, table, table.written),) for _ in range(2))
        if self.chance(0.4) and (byte := self._fill_byte(scope, table)):
            return [tree.Fill(table.array, target, byte)]
        return [tree.Copy(table.array, target, table.array, source)]

    def new_vector(self, scope: Scope) -> list[Statement]:
        domain = replace(self.domain(WIDTHS), used_bits=None)
        domain, lanes = replace(domain, count=min(domain.count, 64)), self.random.choice((2, 3, 4, 4, 8))
        array = Array(self.name("lanes"), (lanes,), (domain.bits,), "vector")
        table = Table(array, (domain,), lanes, has_fixed_indices=self.chance(0.6))
        start = self.each_cell(table, lambda cells: [Assign(cells[0], self.of(scope, domain, 0))])
        scope.tables.append(table)
        return [tree.Declare(array), *start]

    def use_address(self, scope: Scope) -> list[Statement]:
        """Does with a cell's address what a shader can't, and what keeps most rewrites off its array."""
        pick, table = self.random.choice, self.random.choice(addressable(scope))
        domain = table.domains[0]

        def address(table: Table) -> Expression:
            return tree.Address(*_ADDRESS, table.array, self.cell(scope, table).indices)

        alike = [other for other in addressable(scope) if other.domains[0].bits == domain.bits]
        way = pick(("call", "compare", "read either", "write either", "byte"))
        if way == "compare":
            return [self.hashed(binary(pick(("eq", "ult")), address(table), address(table)))]
        if way == "byte" and domain.bits > 8:
            offset = literal(64, self.random.randrange(domain.bits // 8))
            inside = Apply(*_ADDRESS, "advance", (address(table), offset))
            return [self.hashed(tree.Through(8, everything(8), inside))]
        pointer = address(table)
        if way != "call":
            pointer = select(
                self.flag(scope), pointer, address(pick(alike) if way == "read either" else table)
            )
        cell = tree.Through(domain.bits, everything(domain.bits), pointer)
        if way == "read either":
            return [self.hashed(cell)]
        return [Assign(cell, self.of(scope, domain, 1), by_call=way == "call")]

    def scan(self, scope: Scope) -> list[Statement]:
        """A loop that reads cells through a pointer, which it advances."""
        rows = [each for each in scope.tables if each.array.home != "vector" and len(each.array.shape) == 1]
        table = self.random.choice([each for each in rows if len(each.domains) == 1])
        bits, sign = table.domains[0].bits, self.random.choice((1, 1, -1))
        trips = self.random.randint(1, min(table.written, 6))
        pointer, counter = tree.Pointer(*_ADDRESS, self.name("p")), Variable(32, (0, trips), self.name("n"))
        first = self.binary(
            "add", self.below(scope, 32, table.written - trips + 1, 0), (trips - 1) * (sign < 0)
        )
        advanced = Apply(*_ADDRESS, "advance", (pointer, literal(64, sign * -(-bits // 8))))
        body = [self.hashed(tree.Through(bits, everything(bits), pointer)), Assign(pointer, advanced)]
        goes_on = binary("ult", counter, self.below(scope, 32, trips + 1, 0))
        step = Assign(counter, self.binary("add", counter, 1))
        return [
            Assign(pointer, tree.Address(*_ADDRESS, table.array, (first,))),
            Assign(counter, literal(32, 0)),
            tree.Loop(self.name("scan"), goes_on, body, step, is_rolled=self.chance(0.7)),
        ]
