//! Nothing leads out of a granted folder.

use std::fs;

use airloom::front::wasm::wasi::Wasi;

use super::guest::*;

const TREE: [&str; 10] = [
    "granted/",
    "granted/file = text",
    "granted/inner/",
    "granted/to-new -> ../private/new",
    "granted/to-private -> ../private",
    "granted/to-secret -> ../private/secret",
    "private/",
    "private/empty/",
    "private/link -> secret",
    "private/secret = secret",
];

#[test]
fn nothing_is_granted_by_default() {
    let mut guest = Guest::new(Wasi::new(["x"]));
    assert_eq!(call!(guest.fd_prestat_get(ROOT, OUT)), Err(EBADF));
    for (fd, errno) in [(0, ENOTDIR), (ROOT, EBADF), (libc::AT_FDCWD.into(), EBADF)] {
        assert_eq!(call!(guest.path_open(fd, FOLLOW, "Cargo.toml", 0, READ, 0, 0, OUT)), Err(errno));
    }
}

#[test]
fn no_call_takes_a_path_that_leads_out() {
    let folder = folder(&TREE);
    let (mut guest, absolute) = (Guest::within(&folder.join("granted")), folder.join("private"));
    for way in ["../private", "inner/../../private", "to-private", absolute.to_str().unwrap()] {
        for name in ["secret", "link", "empty", "empty/", "new", ".", ".."] {
            let path = &*format!("{way}/{name}");
            let outcomes = [
                guest.open(path, 0, READ),
                guest.open(path.trim_end_matches('/'), CREAT | TRUNC, WRITE),
                guest.status(FOLLOW, path).map(|status| status.size),
                guest.status(NOFOLLOW, path).map(|status| status.size),
                call!(guest.path_filestat_set_times(ROOT, FOLLOW, path, 0, 0, 4)),
                call!(guest.path_filestat_set_times(ROOT, NOFOLLOW, path, 0, 0, 4)),
                call!(guest.path_create_directory(ROOT, path)),
                call!(guest.path_remove_directory(ROOT, path)),
                call!(guest.path_unlink_file(ROOT, path)),
                call!(guest.path_readlink(ROOT, path, BUFFER, 99, OUT)),
                call!(guest.path_symlink("file", ROOT, path)),
                call!(guest.path_rename(ROOT, path, ROOT, "new")),
                call!(guest.path_rename(ROOT, "inner", ROOT, path)),
                call!(guest.path_link(ROOT, FOLLOW, path, ROOT, "new")),
                call!(guest.path_link(ROOT, NOFOLLOW, path, ROOT, "new")),
                call!(guest.path_link(ROOT, NOFOLLOW, "file", ROOT, path)),
            ];
            assert_eq!(outcomes, [Err(ENOTCAPABLE); 16], "{path}");
        }
    }
    assert_eq!(entries(&folder), TREE);
}

#[test]
fn the_last_part_of_a_path_does_not_lead_out() {
    let folder = folder(&TREE);
    let mut guest = Guest::within(&folder.join("granted"));
    for (lookup, path) in [
        (FOLLOW, "to-secret"),
        (FOLLOW, "to-new"),
        (FOLLOW, "to-private"),
        (NOFOLLOW, "to-private/"),
        (NOFOLLOW, ".."),
        (NOFOLLOW, "/"),
    ] {
        let outcomes = [
            call!(guest.path_open(ROOT, lookup, path, 0, READ, 0, 0, OUT)),
            guest.status(lookup, path).map(|status| status.size),
            call!(guest.path_filestat_set_times(ROOT, lookup, path, 0, 0, 4)),
            call!(guest.path_link(ROOT, lookup, path, ROOT, "new")),
        ];
        assert_eq!(outcomes, [Err(ENOTCAPABLE); 4], "{path}");
    }
    assert_eq!(guest.open("to-new", CREAT, WRITE), Err(ENOTCAPABLE));
    assert_eq!(call!(guest.path_rename(ROOT, "to-private/", ROOT, "new")), Err(ENOTDIR));
    assert_eq!(entries(&folder), TREE);
}

#[test]
fn a_link_that_the_program_makes_or_moves_does_not_lead_out() {
    let folder = folder(&TREE);
    let mut guest = Guest::within(&folder.join("granted"));
    let absolute = folder.join("private/secret");
    assert_eq!(call!(guest.path_symlink(absolute.to_str().unwrap(), ROOT, "link")), Err(ENOTCAPABLE));
    call!(guest.path_symlink("..", ROOT, "inner/up")).unwrap();
    guest.open("inner/up/file", 0, READ).unwrap();
    call!(guest.path_rename(ROOT, "inner/up", ROOT, "up")).unwrap();
    assert_eq!(guest.open("up/private/secret", 0, READ), Err(ENOTCAPABLE));
}

#[test]
fn an_opened_folder_is_a_root_of_its_own() {
    let folder = folder(&TREE);
    let mut guest = Guest::within(&folder.join("granted"));
    let inner = guest.open("inner", DIRECTORY, 0).unwrap();
    fs::rename(folder.join("granted/inner"), folder.join("private/inner")).unwrap();
    assert_eq!(call!(guest.path_open(inner, FOLLOW, "../secret", 0, READ, 0, 0, OUT)), Err(ENOTCAPABLE));
}
