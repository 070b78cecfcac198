//! The tables and heaps of metadata, and their bytes (ECMA-335, II.22 and II.24).

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::align;

/// Each has its number, which is also the highest byte of its tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Table {
    Module = 0x00,
    TypeRef = 0x01,
    TypeDef = 0x02,
    Field = 0x04,
    MethodDef = 0x06,
    Param = 0x08,
    MemberRef = 0x0a,
    Constant = 0x0b,
    ClassLayout = 0x0f,
    StandAloneSig = 0x11,
    Assembly = 0x20,
    AssemblyRef = 0x23,
}

/// A row, counted from 1.
#[derive(Clone, Copy, Debug)]
pub struct Token(pub Table, pub u32);

impl From<Token> for u32 {
    fn from(Token(table, row): Token) -> u32 {
        (table as u32) << 24 | row
    }
}

impl From<Token> for u64 {
    fn from(token: Token) -> u64 {
        u32::from(token).into()
    }
}

/// An index into one of several tables, which its low bits tell apart.
pub struct Coding {
    tag_bits: u32,
    /// Those of them that are ever written, with their tags.
    tables: &'static [(Table, u32)],
}

impl Coding {
    pub const TYPE_DEF_OR_REF: Coding =
        Coding { tag_bits: 2, tables: &[(Table::TypeDef, 0), (Table::TypeRef, 1)] };
    pub const HAS_CONSTANT: Coding = Coding { tag_bits: 2, tables: &[(Table::Field, 0), (Table::Param, 1)] };
    pub const RESOLUTION_SCOPE: Coding =
        Coding { tag_bits: 2, tables: &[(Table::AssemblyRef, 2), (Table::TypeRef, 3)] };
    pub const MEMBER_REF_PARENT: Coding =
        Coding { tag_bits: 3, tables: &[(Table::TypeDef, 0), (Table::TypeRef, 1), (Table::MethodDef, 3)] };

    pub fn encode(&self, Token(table, row): Token) -> u32 {
        let (_, tag) = self.tables.iter().find(|it| it.0 == table).expect("the column can name this table");
        row << self.tag_bits | tag
    }
}

/// A value in a row. The width of an index depends on the size of what it points into.
#[derive(Clone, Copy)]
pub enum Cell {
    U16(u16),
    U32(u32),
    Name(u32),
    Blob(u32),
    Row(Token),
    Coded(&'static Coding, Token),
}

/// A heap that holds each entry once. Its first is empty.
struct Heap {
    bytes: Vec<u8>,
    offsets: FxHashMap<Vec<u8>, u32>,
}

impl Default for Heap {
    fn default() -> Heap {
        Heap { bytes: vec![0], offsets: FxHashMap::from_iter([(vec![0], 0)]) }
    }
}

impl Heap {
    fn add(&mut self, entry: Vec<u8>) -> u32 {
        *self.offsets.entry(entry).or_insert_with_key(|entry| {
            self.bytes.extend(entry);
            (self.bytes.len() - entry.len()) as u32
        })
    }

    fn add_with_length(&mut self, bytes: &[u8]) -> u32 {
        let mut entry = Vec::new();
        compress(&mut entry, bytes.len() as u32);
        entry.extend(bytes);
        self.add(entry)
    }

    fn is_wide(&self) -> bool {
        self.bytes.len().next_multiple_of(4) > 0xffff
    }
}

/// Appends a number below 2^29 in one, two or four bytes.
pub fn compress(out: &mut Vec<u8>, number: u32) {
    match number {
        0..0x80 => out.push(number as u8),
        0x80..0x4000 => out.extend((number as u16 | 0x8000).to_be_bytes()),
        _ => out.extend((number | 0xc000_0000).to_be_bytes()),
    }
}

#[derive(Default)]
pub struct Metadata {
    tables: BTreeMap<Table, Vec<Vec<Cell>>>,
    names: Heap,
    blobs: Heap,
    literals: Heap,
}

impl Metadata {
    pub fn add(&mut self, table: Table, row: impl Into<Vec<Cell>>) -> Token {
        self.tables.entry(table).or_default().push(row.into());
        Token(table, self.count(table))
    }

    fn count(&self, table: Table) -> u32 {
        self.tables.get(&table).map_or(0, |rows| rows.len() as u32)
    }

    /// The row that would be added next.
    pub fn next(&self, table: Table) -> Token {
        Token(table, self.count(table) + 1)
    }

    pub fn name(&mut self, name: &str) -> Cell {
        Cell::Name(self.names.add([name.as_bytes(), &[0]].concat()))
    }

    pub fn blob(&mut self, bytes: &[u8]) -> Cell {
        Cell::Blob(self.blobs.add_with_length(bytes))
    }

    /// The token for `ldstr`. `None` if the strings take more room than tokens reach.
    pub fn literal(&mut self, text: &str) -> Option<u32> {
        const USER_STRING: u32 = 0x70 << 24;
        // The last byte says whether any character needs more than a sort by bytes.
        let is_special = |unit| matches!(unit, 0x01..=0x08 | 0x0e..=0x1f | 0x27 | 0x2d | 0x7f | 0x100..);
        let last = u8::from(text.encode_utf16().any(is_special));
        let bytes = Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes).chain([last]));
        let offset = self.literals.add_with_length(&bytes);
        (offset < 1 << 24 && bytes.len() < 1 << 29).then_some(USER_STRING | offset)
    }

    fn table_stream(&self) -> Vec<u8> {
        const SORTED_TABLES: u64 = 0x0000_1600_3301_fa00;
        let wide_heaps = u8::from(self.names.is_wide()) | u8::from(self.blobs.is_wide()) << 2;
        let present = self.tables.keys().fold(0u64, |bits, &table| bits | 1 << table as u32);
        let mut out = vec![0, 0, 0, 0, 2, 0, wide_heaps, 1];
        out.extend([present, SORTED_TABLES].into_iter().flat_map(u64::to_le_bytes));
        out.extend(self.tables.keys().flat_map(|&table| self.count(table).to_le_bytes()));
        for &cell in self.tables.values().flatten().flatten() {
            let (value, is_wide) = match cell {
                Cell::U16(value) => (value.into(), false),
                Cell::U32(value) => (value, true),
                Cell::Name(offset) => (offset, self.names.is_wide()),
                Cell::Blob(offset) => (offset, self.blobs.is_wide()),
                Cell::Row(Token(table, row)) => (row, self.count(table) > 0xffff),
                Cell::Coded(coding, token) => {
                    let is_wide = coding.tables.iter().any(|it| self.count(it.0) > 0xffff >> coding.tag_bits);
                    (coding.encode(token), is_wide)
                }
            };
            out.extend(&value.to_le_bytes()[..if is_wide { 4 } else { 2 }]);
        }
        out
    }

    /// The whole of it. The module's id is a digest of it and of `code`, so the same program gives the same bytes.
    pub fn into_bytes(self, code: &[u8]) -> Vec<u8> {
        const VERSION: &[u8; 12] = b"v4.0.30319\0\0";
        let tables = self.table_stream();
        let parts = [code, &tables, &self.names.bytes, &self.literals.bytes, &self.blobs.bytes];
        let id = digest(parts.into_iter().flatten().copied()).to_le_bytes().to_vec();
        let mut streams = [
            ("#~", tables),
            ("#Strings", self.names.bytes),
            ("#US", self.literals.bytes),
            ("#GUID", id),
            ("#Blob", self.blobs.bytes),
        ];
        streams.iter_mut().for_each(|(_, bytes)| align(bytes));
        let mut out =
            [b"BSJB\x01\0\x01\0\0\0\0\0", &(VERSION.len() as u32).to_le_bytes()[..], VERSION].concat();
        out.extend([0, 0, streams.len() as u8, 0]);
        let headers = streams.iter().map(|(name, _)| 8 + (name.len() + 1).next_multiple_of(4));
        let mut offset = out.len() + headers.sum::<usize>();
        for (name, bytes) in &streams {
            out.extend([offset as u32, bytes.len() as u32].into_iter().flat_map(u32::to_le_bytes));
            out.extend(name.bytes().chain([0]));
            align(&mut out);
            offset += bytes.len();
        }
        out.extend(streams.into_iter().flat_map(|(_, bytes)| bytes));
        out
    }
}

/// FNV-1a in 128 bits.
fn digest(bytes: impl Iterator<Item = u8>) -> u128 {
    const BASIS: u128 = 0x6c62272e07bb014262b821756295c58d;
    const PRIME: u128 = 1 << 88 | 0x13b;
    bytes.fold(BASIS, |hash, byte| (hash ^ u128::from(byte)).wrapping_mul(PRIME))
}
