//! The table of calls.

use super::abi::{Call, Context};
use super::errno::{Errno, Outcome};
use super::{clocks, descriptors, files, listing, paths, poll, process, sockets, status, transfer};
use crate::air::Signature;
use crate::catalog::Type;

/// A call has the name of its function, and takes its signature from that function's types.
macro_rules! calls {
    ($($module:ident: $($name:ident)+;)+) => {
        fn find(name: &str) -> Option<Call> {
            match name {
                $($(stringify!($name) => Some(Call::of($module::$name)),)+)+
                _ => None,
            }
        }
    };
}

calls! {
    process: args_get args_sizes_get environ_get environ_sizes_get proc_exit random_get sched_yield;
    clocks: clock_res_get clock_time_get;
    poll: poll_oneoff;
    descriptors: fd_close fd_renumber fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights;
    descriptors: fd_prestat_get fd_prestat_dir_name;
    transfer: fd_read fd_pread fd_write fd_pwrite;
    files: fd_seek fd_tell fd_advise fd_allocate fd_filestat_set_size fd_sync fd_datasync;
    status: fd_filestat_get fd_filestat_set_times path_filestat_get path_filestat_set_times;
    listing: fd_readdir;
    paths: path_open path_create_directory path_remove_directory path_unlink_file path_rename;
    paths: path_link path_symlink path_readlink;
    sockets: sock_accept sock_recv sock_send sock_shutdown;
}

impl Call {
    /// An unknown call takes what the program declares, so that the program runs until it needs that call.
    pub fn named(name: &str, declared: &Signature) -> Call {
        find(name).unwrap_or_else(|| {
            let signature = Signature::new(declared.params(), [Type::I32]);
            Call { signature, ..Call::of(unknown) }
        })
    }
}

fn unknown(_: &mut Context) -> Outcome {
    Err(Errno::NotImplemented.into())
}
