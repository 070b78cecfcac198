/* Files, folders and links through POSIX, with the error of each call that fails. */
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* The numbers differ between the two builds. */
static const char *error_name(void) {
#define NAME(error) if (errno == error) return #error;
    NAME(EBADF) NAME(EEXIST) NAME(EINVAL) NAME(EISDIR) NAME(ELOOP) NAME(ENAMETOOLONG) NAME(ENOENT)
    NAME(ENOTDIR) NAME(ENOTEMPTY) NAME(ENOTSOCK) NAME(EPERM) NAME(ESPIPE)
    return strerror(errno);
}

static long long show(const char *call, long long result) {
    if (result < 0) printf("%s: %s\n", call, error_name());
    else printf("%s: %lld\n", call, result);
    return result;
}

#define SHOW(call) show(#call, call)

static int try_open(const char *path, int flags) {
    int fd = open(path, flags, 0666);
    return fd < 0 ? fd : close(fd);
}

static void describe(const char *path) {
    struct stat it;
    if (lstat(path, &it) < 0) show(path, -1);
    else if (S_ISDIR(it.st_mode)) printf("%s: folder\n", path);
    else printf("%s: %s, %lld bytes, %d links\n", path, S_ISLNK(it.st_mode) ? "link" : "file",
                (long long)it.st_size, (int)it.st_nlink);
}

static void contents(void) {
    char first[4] = "", second[16] = "";
    struct iovec out[] = {{"one ", 4}, {"", 0}, {"two three", 9}}, in[] = {{first, 3}, {second, 15}};
    int fd = open("data", O_RDWR | O_CREAT | O_EXCL, 0666);
    SHOW(writev(fd, out, 3));
    SHOW(pwrite(fd, "TWO", 3, 4));
    SHOW(lseek(fd, 0, SEEK_CUR));
    SHOW(lseek(fd, -14, SEEK_END));
    SHOW(lseek(fd, -12, SEEK_END));
    SHOW(readv(fd, in, 2));
    printf("%s|%s\n", first, second);
    SHOW(pread(fd, first, 3, 12));
    SHOW(ftruncate(fd, 7));
    SHOW(posix_fallocate(fd, 4, 6));
    SHOW(posix_fadvise(fd, 0, 0, POSIX_FADV_SEQUENTIAL));
    SHOW(fsync(fd));
    SHOW(fdatasync(fd));
    SHOW(isatty(fd));
    SHOW(shutdown(fd, SHUT_RD));
    SHOW(close(fd));
    SHOW(close(fd));

    fd = open("data", O_WRONLY | O_APPEND);
    SHOW((fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND));
    SHOW(write(fd, "end", 3));
    SHOW(pwrite(fd, "!", 1, 0));
    SHOW(lseek(fd, 0, SEEK_CUR));
    SHOW(fcntl(fd, F_SETFL, 0));
    SHOW(pwrite(fd, "O", 1, 0));
    SHOW(read(fd, first, 1));
    close(fd);

    fd = open("sparse", O_RDWR | O_CREAT, 0666);
    SHOW(pwrite(fd, "x", 1, 5LL << 30));
    SHOW(lseek(fd, 0, SEEK_END));
    describe("sparse");
    SHOW(unlink("sparse"));
    SHOW(pread(fd, first, 3, 5LL << 30));
    close(fd);
}

static void names(void) {
    char target[8] = "", long_name[300] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    SHOW(mkdir("folder/", 0777));
    SHOW(mkdir("folder", 0777));
    SHOW(mkdir("missing/inner", 0777));
    SHOW(symlink("../data", "folder/link"));
    SHOW(symlink("folder", "shortcut"));
    SHOW(symlink("loop", "loop"));
    SHOW(symlink("missing", "dangling"));
    SHOW(link("data", "twin"));
    SHOW(link("folder", "twin2"));
    SHOW(linkat(AT_FDCWD, "folder/link", AT_FDCWD, "followed", AT_SYMLINK_FOLLOW));
    SHOW(readlink("folder/link", target, 5));
    puts(target);
    const char *paths[] = {"data", "data/", "folder", "folder/", "folder/link", "shortcut", "shortcut/",
                           "shortcut/link", "loop", "loop/", "dangling", "missing", "data/inner", long_name};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        describe(paths[i]);
        SHOW(access(paths[i], F_OK));
        SHOW(try_open(paths[i], O_RDONLY));
        SHOW(try_open(paths[i], O_WRONLY));
        SHOW(try_open(paths[i], O_RDONLY | O_NOFOLLOW));
        SHOW(try_open(paths[i], O_RDONLY | O_DIRECTORY));
        SHOW(readlink(paths[i], target, sizeof target));
    }
    SHOW(try_open("dangling", O_WRONLY | O_CREAT | O_EXCL));
    SHOW(rename("twin", "folder"));
    SHOW(rename("twin", "other/"));
    SHOW(rename("folder", "twin"));
    SHOW(rename("twin", "folder/moved"));
    SHOW(rename("folder/", "renamed/"));
    SHOW(rmdir("renamed"));
    SHOW(rmdir("data"));
    SHOW(unlink("renamed"));
    SHOW(unlink("data/"));
    SHOW(unlink("loop"));
}

static void times(void) {
    struct timespec both[] = {{1000, 5}, {2000, 7}}, later[] = {{0, UTIME_OMIT}, {3000, 9}};
    struct stat it;
    SHOW(utimensat(AT_FDCWD, "renamed/link", both, 0));
    int fd = open("data", O_RDONLY);
    SHOW(futimens(fd, later));
    SHOW(fstat(fd, &it));
    printf("%lld.%ld %lld.%ld\n", (long long)it.st_atim.tv_sec, it.st_atim.tv_nsec, (long long)it.st_mtim.tv_sec,
           it.st_mtim.tv_nsec);
    close(fd);
}

/* More entries than the C library's buffer holds, removed while they are read. */
static void listing(void) {
    char name[256];
    mkdir("many", 0777);
    for (int i = 0; i < 500; i++) {
        snprintf(name, sizeof name, "many/%0*d", 1 + i % 200, i);
        try_open(name, O_WRONLY | O_CREAT);
    }
    DIR *many = opendir("many");
    int files = 0, sum = 0, left = 0;
    for (struct dirent *entry; (entry = readdir(many));) {
        if (entry->d_type != DT_REG) continue;
        files += unlinkat(dirfd(many), entry->d_name, 0) == 0;
        sum += atoi(entry->d_name);
    }
    for (rewinddir(many); readdir(many);) left++;
    printf("%d files, sum %d, %d left\n", files, sum, left);
    SHOW(closedir(many));
    SHOW(rmdir("many/"));
}

int main(void) {
    contents();
    names();
    times();
    listing();
    /* The rest goes to a file, by way of `fd_renumber`. */
    if (!freopen("log", "w", stdout)) return 1;
    puts("redirected");
}
