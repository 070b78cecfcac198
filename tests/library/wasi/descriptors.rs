//! The table of descriptors: granted folders, numbers and rights.

use airloom::front::wasm::wasi::{Capture, Wasi};

use super::guest::*;

#[test]
fn granted_folders_follow_the_streams_in_order() -> std::io::Result<()> {
    let folder = folder(&["a/", "b/", "b/file = in b"]);
    let mut guest = Guest::new(Wasi::new(["x"]).dir(folder.join("a"), ".")?.dir(folder.join("b"), "/data")?);
    let found = [2, 3, 4, 5].map(|fd| call!(guest.fd_prestat_get(fd, OUT)));
    assert_eq!(found, [Err(EBADF), Ok(1 << 32), Ok(5 << 32), Err(EBADF)]);
    assert_eq!(call!(guest.fd_prestat_dir_name(4, BUFFER, 4)), Err(ENAMETOOLONG));
    call!(guest.fd_prestat_dir_name(4, BUFFER, 6)).unwrap();
    assert_eq!(guest.text(BUFFER, 6), "/data\0");
    assert_eq!(guest.open("file", 0, READ), Err(ENOENT));
    assert_eq!(call!(guest.path_open(4, 0, "file", 0, READ, 0, 0, OUT)), Ok(5));
    Ok(())
}

#[test]
fn a_granted_folder_can_be_closed_or_replaced() {
    let folder = folder(&["inner/", "inner/file = text"]);
    let mut guest = Guest::within(&folder);
    let inner = guest.open("inner", DIRECTORY, 0).unwrap();
    call!(guest.fd_close(ROOT)).unwrap();
    assert_eq!(call!(guest.fd_prestat_get(ROOT, OUT)), Err(EBADF));
    assert_eq!(guest.open("inner", 0, 0), Err(EBADF));
    assert_eq!(call!(guest.fd_close(ROOT)), Err(EBADF));
    assert_eq!(call!(guest.path_open(inner, 0, "file", 0, READ, 0, 0, OUT)), Ok(ROOT));

    let mut guest = Guest::within(&folder);
    let inner = guest.open("inner", DIRECTORY, 0).unwrap();
    call!(guest.fd_renumber(inner, ROOT)).unwrap();
    assert_eq!(call!(guest.fd_prestat_get(ROOT, OUT)), Err(EBADF));
    assert_eq!(guest.status(FOLLOW, "file").unwrap().size, 4);
}

#[test]
fn renumbering_moves_a_descriptor_onto_an_open_one() {
    let (folder, output) = (folder(&[]), Capture::default());
    let mut guest = Guest::new(Wasi::new(["x"]).stdout(output.clone()).dir(&folder, "/").unwrap());
    let fd = guest.open("log", CREAT, WRITE).unwrap();
    assert_eq!(call!(guest.fd_renumber(fd, 9)), Err(EBADF));
    assert_eq!(call!(guest.fd_renumber(9, 1)), Err(EBADF));
    call!(guest.fd_renumber(fd, fd)).unwrap();
    guest.write(1, "before").unwrap();
    call!(guest.fd_renumber(fd, 1)).unwrap();
    guest.write(1, "after").unwrap();
    assert_eq!(guest.write(fd, "closed"), Err(EBADF));
    assert_eq!(output.bytes(), b"before");
    assert_eq!(entries(&folder), ["log = after"]);
}

#[test]
fn rights_can_be_dropped_but_not_regained() {
    const TRUNCATE_BY_PATH: i64 = 1 << 19;
    let folder = folder(&["file = text"]);
    let mut guest = Guest::within(&folder);
    call!(guest.fd_fdstat_get(ROOT, OUT)).unwrap();
    let [file_type, rights, inherited] = guest.words(OUT);
    assert_eq!((file_type, rights & (READ | WRITE)), (FOLDER_TYPE, 0));
    call!(guest.fd_fdstat_set_rights(ROOT, rights & !TRUNCATE_BY_PATH, inherited & !WRITE)).unwrap();
    assert_eq!(guest.open("file", TRUNC, WRITE), Err(ENOTCAPABLE));
    let fd = guest.open("file", 0, READ | WRITE).unwrap();
    assert_eq!(guest.write(fd, "lost"), Err(EBADF));
    assert_eq!(call!(guest.fd_fdstat_set_rights(ROOT, rights, 0)), Err(ENOTCAPABLE));
    assert_eq!(call!(guest.fd_fdstat_set_rights(fd, READ | WRITE, 0)), Err(ENOTCAPABLE));
    assert_eq!(entries(&folder), ["file = text"]);
}

#[test]
fn a_descriptor_refuses_the_calls_of_another_kind() {
    let mut guest = Guest::within(&folder(&["file = text"]));
    let file = guest.open("file", 0, READ).unwrap();
    assert_eq!(guest.read(ROOT, 1), Err(EISDIR));
    assert_eq!(guest.write(ROOT, "x"), Err(EBADF));
    assert_eq!(call!(guest.fd_seek(ROOT, 0, 1, OUT)), Err(EBADF));
    assert_eq!(call!(guest.fd_readdir(file, BUFFER, 99, 0, OUT)), Err(ENOTDIR));
    assert_eq!(call!(guest.path_create_directory(file, "a")), Err(ENOTDIR));
    assert_eq!(call!(guest.fd_seek(0, 0, 1, OUT)), Err(ESPIPE));
    assert_eq!(call!(guest.fd_pwrite(1, Argument::Texts(&["x"]), 0, OUT)), Err(ESPIPE));
    assert_eq!(guest.read(1, 1), Err(EBADF));
    assert_eq!(guest.write(0, "x"), Err(EBADF));
    for (fd, errno) in [(1, ENOTSOCK), (ROOT, ENOTSOCK), (file, ENOTSOCK), (9, EBADF)] {
        assert_eq!(call!(guest.sock_accept(fd, 0, OUT)), Err(errno));
        assert_eq!(call!(guest.sock_recv(fd, 0, 0, 0, OUT, OUT)), Err(errno));
        assert_eq!(call!(guest.sock_send(fd, 0, 0, 0, OUT)), Err(errno));
        assert_eq!(call!(guest.sock_shutdown(fd, 1)), Err(errno));
    }
}
