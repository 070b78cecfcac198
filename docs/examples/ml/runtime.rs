//! How values lie in memory, and the two functions that every program has.
//!
//! A value is an `i64`. The number n is 2n + 1, and any even value is the address of a closure: a `func`, and then what
//! it has captured. That function takes its closure as a first argument.

use airloom::air::{BodyBuilder, DataItem, FunctionId, Linkage, Module, Signature};
use airloom::catalog::{TrapKind, Type};

pub const WORD: i64 = 8;
/// Nothing is ever freed. The heap is zeros, so it takes no room in a file.
const HEAP_BYTES: u32 = 64 << 20;

pub fn signature(params: usize) -> Signature {
    Signature::new([vec![Type::Ptr], vec![Type::I64; params]].concat(), [Type::I64])
}

/// Makes the value on top of the stack from a number.
pub fn to_value(code: &mut BodyBuilder) {
    code.push(1i64).i64_shl().push(1i64).i64_or();
}

pub fn to_number(code: &mut BodyBuilder) {
    code.push(1i64).i64_shr_s();
}

/// `(bytes: i64) -> ptr`
pub fn allocate(module: &mut Module) -> FunctionId {
    let (heap, used) =
        (module.data("heap", [], Linkage::Private), module.global("used", 0i64, Linkage::Private));
    module.data_mut(heap).items.push(DataItem::Zero(HEAP_BYTES));
    let function = module.function("allocate", Signature::new([Type::I64], [Type::Ptr]), Linkage::Private);
    let mut code = module.body(function);
    let bytes = code.param(0);
    code.addr(heap).global_get(used).ptr_add();
    code.global_get(used).local_get(bytes).i64_add().dup().global_set(used);
    code.push(i64::from(HEAP_BYTES)).i64_gt_u().trap_if(TrapKind::MemoryOutOfBounds);
    function
}

/// The function of a table, whose closure has the number of items, and then the items.
pub fn look_up(module: &mut Module) -> FunctionId {
    let function = module.function("look_up", signature(1), Linkage::Private);
    let mut code = module.body(function);
    let (table, index) = (code.param(0), code.param(1));
    to_number(code.local_get(index));
    code.local_tee(index).local_get(table).push(WORD).ptr_add().i64_load();
    code.i64_ge_u().trap_if(TrapKind::TableOutOfBounds);
    code.local_get(table).local_get(index).push(2i64).i64_add().push(WORD).i64_mul().ptr_add().i64_load();
    function
}
