//! Records, lists and missing values, as AIR.
//!
//! The host's data is read by calling accessors. The elements of all written lists of one type stand in one function,
//! which switches on a position, and such a list is an i64: its first position in the high half, and its length.

use rustc_hash::FxHashMap;

use super::Lowering;
use crate::air::{BindingId, FunctionId, Label, Linkage, LocalId, Module, Signature};
use crate::catalog::{Constant, Intrinsic, TrapKind, Type};
use crate::front::wist::ast::Ast;
use crate::front::wist::check::{Data, Fold, Item, List, Presence, Unwrapping};
use crate::front::wist::data::Accessor;
use crate::front::wist::rows::{FunctionRole, Operator};

/// The bits in each half of a written list's i64.
const HALF: i64 = 32;

/// The functions that the bodies turn out to need. They are declared last, so their ids are known beforehand.
pub(super) struct Helpers {
    first: u32,
    needed: Vec<Helper>,
    ids: FxHashMap<Helper, FunctionId>,
    /// The elements of all written lists, by their type.
    written: FxHashMap<Type, Vec<Item>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Helper {
    Accessor(Accessor),
    Elements(Type),
}

impl Helpers {
    /// For a module that will get one more function first: its top-level code.
    pub fn after(module: &Module) -> Helpers {
        let (needed, ids, written) = Default::default();
        Helpers { first: module.decls.functions.len() as u32 + 1, needed, ids, written }
    }

    fn id(&mut self, helper: Helper) -> FunctionId {
        *self.ids.entry(helper).or_insert_with_key(|helper| {
            self.needed.push(helper.clone());
            FunctionId(self.first + self.needed.len() as u32 - 1)
        })
    }

    /// Adds them to the module, and gives the accessors among them.
    pub fn declare(self, module: &mut Module, ast: &Ast) -> Vec<Accessor> {
        let mut accessors = Vec::new();
        for helper in self.needed {
            match helper {
                Helper::Accessor(accessor) => {
                    let name = accessor.import_name(accessors.len());
                    let id = module.function(&name, accessor.signature(), Linkage::Import);
                    module.decls_mut().functions[id].pure = true;
                    accessors.push(accessor);
                }
                Helper::Elements(ty) => {
                    define_elements(module, ast, ty, self.written.get(&ty).map_or(&[], |it| it))
                }
            }
        }
        accessors
    }
}

/// Adds the function that gives the item at a position.
fn define_elements(module: &mut Module, ast: &Ast, ty: Type, items: &[Item]) {
    let id =
        module.function(&format!("elements of {ty}"), Signature::new([Type::I32], [ty]), Linkage::Private);
    let mut code = module.body(id);
    let (labels, beyond) = (Vec::from_iter(items.iter().map(|_| code.label(""))), code.label(""));
    code.local_get(LocalId(0)).switch(&labels, beyond);
    for (&label, &item) in labels.iter().zip(items) {
        code.place(label);
        match item {
            Item::Constant(value) => code.push(value).ret(),
            Item::String(index) => code.str_const(&ast.strings[index as usize]).ret(),
        };
    }
    code.place(beyond).push(Constant::zero(ty));
}

/// A loop over a list, whose body is being written.
pub(super) struct Pass {
    fold: Fold,
    index: LocalId,
    result: LocalId,
    top: Label,
    done: Label,
}

impl Lowering<'_> {
    pub(super) fn data(&mut self, data: &Data) {
        match data {
            Data::Read(accessor) => self.read(accessor.clone()),
            Data::Written(ty, items) => {
                let all = self.helpers.written.entry(*ty).or_default();
                self.code.push((all.len() as i64) << HALF | items.len() as i64);
                all.extend(items);
            }
            Data::Length(list) => self.length(list),
            Data::Element(list) => self.element(list),
            Data::Each(fold, element) => {
                self.begin(fold);
                self.code.local_set(LocalId(*element));
            }
            Data::EndEach => self.end(),
            Data::Fold(fold, element) => {
                self.begin(fold);
                if fold.role == FunctionRole::Sum {
                    self.convert(*element, fold.result);
                }
                self.end();
            }
            Data::Has(presence) => self.is_there(*presence),
            Data::Present(presence, unwrapping) => self.present(*presence, unwrapping),
            Data::Unreached => {
                self.code.trap(TrapKind::Unreachable);
                self.end_part();
            }
        }
    }

    fn read(&mut self, accessor: Accessor) {
        self.code.call(self.helpers.id(Helper::Accessor(accessor)));
    }

    fn length(&mut self, list: &List) {
        match list {
            List::Host(list) => self.read(Accessor::Length(list.clone())),
            List::Written(_) => _ = self.code.i32_wrap_i64().i64_extend_i32_u(),
        }
    }

    fn element(&mut self, list: &List) {
        let ty = match list {
            List::Host(list) => return self.read(Accessor::Element(list.clone())),
            List::Written(ty) => *ty,
        };
        let [whole, index] = [0, 1].map(|place| self.scratch(place, Type::I64));
        self.code.local_set(index).local_set(whole).local_get(index).local_get(whole);
        self.length(list);
        self.code.i64_lt_u();
        self.require(TrapKind::IndexOutOfRange);
        self.code.local_get(whole).push(HALF).i64_shr_u().local_get(index).i64_add().i32_wrap_i64();
        self.code.call(self.helpers.id(Helper::Elements(ty)));
    }

    /// Takes a list, and opens a loop that gives each of its elements.
    fn begin(&mut self, fold: &Fold) {
        let list = self.code.local("", if let List::Host(_) = fold.list { Type::Ref } else { Type::I64 });
        let [length, index, result] = [Type::I64, Type::I64, fold.result].map(|ty| self.code.local("", ty));
        let [top, done] = [(); 2].map(|()| self.code.label(""));
        let start = if fold.role == FunctionRole::All { true.into() } else { Constant::zero(fold.result) };
        self.code.local_set(list).local_get(list);
        self.length(&fold.list);
        self.code.local_set(length).push(0i64).local_set(index).push(start).local_set(result);
        self.code.place(top).local_get(index).local_get(length).i64_lt_u().jmp_if_not(done);
        self.code.local_get(list).local_get(index);
        self.element(&fold.list);
        self.passes.push(Pass { fold: fold.clone(), index, result, top, done });
    }

    /// Takes the value for one element, closes the loop, and gives its result.
    fn end(&mut self) {
        let Pass { fold, index, result, top, done } = self.passes.pop().expect("`begin` comes first");
        match fold.role {
            FunctionRole::Any | FunctionRole::All => {
                let (decides, next) = (fold.role == FunctionRole::Any, self.code.label(""));
                match decides {
                    true => self.code.jmp_if_not(next),
                    false => self.code.jmp_if(next),
                };
                self.code.push(decides).local_set(result).jmp(done).place(next);
            }
            FunctionRole::Count => {
                self.code.intrinsic(Intrinsic::I32_FROM_BOOL).i64_extend_i32_u();
                self.code.local_get(result).i64_add().local_set(result);
            }
            _ => {
                let mut sums =
                    Operator::infix("+").forms.iter().filter(|form| form.is_exact == fold.is_exact);
                let sum = sums.find(|form| form.params == [fold.result; 2]).expect("`+` takes every number");
                self.code.local_get(result).swap();
                self.operation(sum);
                self.code.local_set(result);
            }
        }
        self.code.local_get(index).push(1i64).i64_add().local_set(index).jmp(top);
        self.code.place(done).local_get(result);
    }

    fn is_there(&mut self, presence: Presence) {
        match presence {
            Presence::Certain(_) => _ = self.code.drop().push(true),
            Presence::Reference => _ = self.code.ref_is_null().bool_not(),
            Presence::Flag => {}
        }
    }

    fn present(&mut self, presence: Presence, unwrapping: &Unwrapping) {
        let ty = match presence {
            Presence::Certain(ty) => ty,
            Presence::Reference => Type::Ref,
            Presence::Flag => Type::Bool,
        };
        let value = self.scratch(0, ty);
        self.code.local_set(value).local_get(value);
        self.is_there(presence);
        self.branch(false);
        match unwrapping {
            Unwrapping::Same => _ = self.code.local_get(value),
            Unwrapping::Read(accessor) => {
                self.code.local_get(value);
                self.read(accessor.clone());
            }
            Unwrapping::Binding(index) => _ = self.code.extern_get(BindingId(*index)),
        }
    }
}
