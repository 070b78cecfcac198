//! Building a module from Rust. Mistakes are reported by the verifier, never by a panic.

use std::sync::Arc;

use super::*;
use crate::catalog::{Constant, Intrinsic, Opcode, TrapKind};
use crate::diag::Pos;

include!(concat!(env!("OUT_DIR"), "/builder.rs"));

impl Module {
    /// An empty module.
    pub fn new() -> Module {
        Module::default()
    }

    pub(crate) fn decls_mut(&mut self) -> &mut Declarations {
        Arc::make_mut(&mut self.decls)
    }

    /// The id of a signature, for indirect and variadic calls.
    pub fn signature(&mut self, signature: Signature) -> SignatureId {
        self.decls_mut().intern(signature)
    }

    /// Declares the next external binding.
    pub fn binding(&mut self, name: &str, ty: Type) -> BindingId {
        let bindings = &mut self.decls_mut().bindings;
        let offset = bindings.last().map_or(0, Binding::end);
        bindings.add(Binding { name: name.to_owned(), ty, offset })
    }

    /// Declares a function. Unless it is an import, give it code with [`Module::body`].
    pub fn function(&mut self, name: &str, signature: Signature, linkage: Linkage) -> FunctionId {
        self.bodies.add(Body { locals: signature.params.iter().copied().collect(), ..Body::default() });
        let signature = self.signature(signature);
        self.decls_mut().functions.add(Function {
            name: name.to_owned(),
            signature,
            linkage,
            pure: false,
            with_list: None,
            pos: Pos::NONE,
        })
    }

    /// Declares a global. Of an import's `initial`, only the type counts.
    pub fn global(&mut self, name: &str, initial: impl Into<Constant>, linkage: Linkage) -> GlobalId {
        self.decls_mut().globals.add(Global {
            name: name.to_owned(),
            initial: initial.into(),
            is_per_thread: false,
            linkage,
            pos: Pos::NONE,
        })
    }

    /// Declares a global that has a value for each thread.
    pub fn thread_global(&mut self, name: &str, initial: impl Into<Constant>, linkage: Linkage) -> GlobalId {
        let global = self.global(name, initial, linkage);
        self.decls_mut().globals[global].is_per_thread = true;
        global
    }

    /// Declares writable bytes, aligned to 16, whose address `addr` gives.
    pub fn data(&mut self, name: &str, bytes: impl Into<Vec<u8>>, linkage: Linkage) -> DataId {
        let bytes = bytes.into();
        self.decls_mut().data.add(Data {
            name: name.to_owned(),
            items: if bytes.is_empty() { Vec::new() } else { vec![DataItem::Bytes(bytes)] },
            align: Data::ALIGNMENT,
            is_const: false,
            linkage,
            pos: Pos::NONE,
        })
    }

    /// Data that has been declared, to give it addresses and other items, an alignment, or to make it read-only.
    ///
    /// # Panics
    /// If `data` was not declared in this module.
    pub fn data_mut(&mut self, data: DataId) -> &mut Data {
        &mut self.decls_mut().data[data]
    }

    /// Declares a kind of exception, which holds values of these types.
    pub fn tag(&mut self, name: &str, types: impl Into<Vec<Type>>, linkage: Linkage) -> TagId {
        let types = types.into();
        let new = self.signature(Signature::new(types.clone(), [Type::Exn]));
        let values = self.signature(Signature::new([Type::Exn], types.clone()));
        self.decls_mut().tags.add(Tag { name: name.to_owned(), types, linkage, pos: Pos::NONE, new, values })
    }

    /// Declares the module's sandboxed memory, in place of any earlier one.
    pub fn memory(&mut self, name: &str, pages: Size, linkage: Linkage) {
        let memory = Storage { name: name.to_owned(), ty: Type::I32, size: pages, linkage, pos: Pos::NONE };
        self.decls_mut().memory = Some(memory);
    }

    /// Declares a table of `func` or `ref` values, all null at the start.
    pub fn table(&mut self, name: &str, ty: Type, size: Size, linkage: Linkage) -> TableId {
        self.decls_mut().tables.add(Storage { name: name.to_owned(), ty, size, linkage, pos: Pos::NONE })
    }

    /// Declares bytes for `memory.init`.
    pub fn segment(&mut self, name: &str, bytes: impl Into<Vec<u8>>) -> SegmentId {
        self.decls_mut().segments.add(Segment { name: name.to_owned(), bytes: bytes.into() })
    }

    /// Declares values for `table.init`.
    pub fn elements(&mut self, name: &str, ty: Type, items: Vec<Element>) -> ElementsId {
        self.decls_mut().elements.add(Elements { name: name.to_owned(), ty, items, pos: Pos::NONE })
    }

    /// Appends to the code of a function.
    ///
    /// # Panics
    /// If `function` was not declared in this module.
    pub fn body(&mut self, function: FunctionId) -> BodyBuilder<'_> {
        let Declarations { strings, locations, .. } = Arc::make_mut(&mut self.decls);
        BodyBuilder { body: &mut self.bodies[function], strings, locations, pos: Pos::NONE }
    }

    /// Appends to the top-level instructions, which are the program.
    pub fn main(&mut self) -> BodyBuilder<'_> {
        let main =
            self.decls.main.unwrap_or_else(|| self.function("", Signature::default(), Linkage::Private));
        self.decls_mut().main = Some(main);
        self.body(main)
    }
}

/// Appends instructions to one function. There is a method for every opcode and built-in intrinsic.
pub struct BodyBuilder<'a> {
    pub(crate) body: &'a mut Body,
    strings: &'a mut IdVec<StringId, String>,
    locations: &'a mut Locations,
    pos: Pos,
}

crate::base::opaque_debug!(BodyBuilder<'a>);

impl BodyBuilder<'_> {
    /// Gives the instructions that follow a source position, which diagnostics and traps then show.
    pub fn at(&mut self, pos: impl Into<Pos>) -> &mut Self {
        self.pos = pos.into();
        self
    }

    /// Says where in the language's own source the instructions that follow come from. Traps and debuggers then show that.
    pub fn loc(&mut self, file: &str, line: u32, column: u32) -> &mut Self {
        let location = self.locations.location(file, line, column);
        self.pos = self.locations.add(location);
        self
    }

    /// The parameter at `index`.
    pub fn param(&self, index: u32) -> LocalId {
        LocalId(index)
    }

    /// Declares a local, which is zero at entry. Its name may be empty.
    pub fn local(&mut self, name: &str, ty: Type) -> LocalId {
        let local = self.body.locals.add(ty);
        self.name_local(local, name);
        local
    }

    /// Names a parameter or local, for text and messages.
    pub fn name_local(&mut self, local: LocalId, name: &str) {
        if !name.is_empty() {
            self.body.local_names.insert(local, name.to_owned());
        }
    }

    /// Declares `size` bytes of stack memory, whose address `addr` gives.
    pub fn slot(&mut self, name: &str, size: u32, align: u32) -> SlotId {
        self.body.slots.add(StackSlot { name: name.to_owned(), size, align })
    }

    /// Makes a label, to [`place`](Self::place) once. Its name may be empty.
    #[inline]
    pub fn label(&mut self, name: &str) -> Label {
        let label = Label(self.body.label_count);
        self.body.label_count += 1;
        if !name.is_empty() {
            self.body.label_names.insert(label, name.to_owned());
        }
        label
    }

    /// Puts a label before the next instruction.
    #[inline]
    pub fn place(&mut self, label: Label) -> &mut Self {
        self.append(Inst::new(Opcode::Label, &[label.into()]))
    }

    /// Applies an intrinsic that has no operands, such as one from another crate's table.
    #[inline]
    pub fn intrinsic(&mut self, intrinsic: Intrinsic) -> &mut Self {
        self.append(intrinsic.into())
    }

    #[inline]
    pub(crate) fn append(&mut self, inst: Inst) -> &mut Self {
        self.body.code.push(Inst { pos: self.pos, ..inst });
        self
    }

    pub(crate) fn label_list(&mut self, labels: &[Label]) -> LabelsId {
        self.body.label_lists.add(labels.to_vec())
    }

    pub(crate) fn intern(&mut self, text: &str) -> StringId {
        self.strings.add(text.to_owned())
    }
}
