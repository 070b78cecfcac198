// Go's scheduler on sleeps, timers and standard input, and its package os on files.
package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func sleeps() {
	start, woken := time.Now(), make(chan time.Duration)
	for _, delay := range []time.Duration{30, 10, 20} {
		go func(delay time.Duration) {
			time.Sleep(delay)
			woken <- delay
		}(delay * time.Millisecond)
	}
	fmt.Println("slept", <-woken+<-woken+<-woken, time.Since(start) >= 30*time.Millisecond)
	select {
	case <-time.After(time.Hour):
		fmt.Println("the wrong timer")
	case <-time.After(5 * time.Millisecond):
		fmt.Println("the right timer")
	}
}

// The last of the input is sent only once "waiting" exists, so a read that stopped every goroutine would never end.
func input() {
	text := make(chan []byte)
	go func() { text <- must(io.ReadAll(os.Stdin)) }()
	time.Sleep(20 * time.Millisecond)
	check(os.WriteFile("waiting", nil, 0o666))
	fmt.Printf("%q\n", <-text)
}

func files() {
	check(os.MkdirAll("a/b/c", 0o777))
	for i := 0; i < 400; i++ {
		check(os.WriteFile(fmt.Sprintf("a/b/c/file-%03d", i), []byte{byte(i)}, 0o666))
	}
	fmt.Println(len(must(os.ReadDir("a/b/c"))), "entries")
	fmt.Println("removed a full folder:", os.Remove("a/b") == nil)
	check(os.RemoveAll("a/b/c"))

	file := must(os.Create("a/text"))
	must(file.WriteString("hello, world"))
	must(file.WriteAt([]byte("W"), 7))
	must(file.Seek(-5, io.SeekEnd))
	fmt.Printf("%s\n", must(io.ReadAll(file)))
	check(file.Sync())
	check(file.Close())
	check(os.Truncate("a/text", 9))
	file = must(os.OpenFile("a/text", os.O_WRONLY|os.O_APPEND, 0))
	must(file.WriteString("w!"))
	check(file.Close())

	check(os.Symlink("../text", "a/b/link"))
	check(os.Link("a/text", "a/twin"))
	check(os.Rename("a/twin", "moved"))
	check(os.Chtimes("a/b/link", time.Unix(1, 0), time.Unix(1e9, 5)))
	status := must(os.Stat("moved"))
	fmt.Println(status.Size(), status.ModTime().UnixNano(), os.SameFile(status, must(os.Stat("a/b/link"))))
	fmt.Printf("%s: %s\n", must(os.Readlink("a/b/link")), must(os.ReadFile("a/b/link")))
	check(fs.WalkDir(os.DirFS("a"), ".", func(path string, entry fs.DirEntry, err error) error {
		fmt.Println(path, entry.Type())
		return err
	}))

	_, missing := os.Open("missing")
	_, taken := os.OpenFile("moved", os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o666)
	fmt.Println(errors.Is(missing, fs.ErrNotExist), errors.Is(taken, fs.ErrExist))
}

func main() {
	fmt.Printf("%q %q\n", os.Args[1:], os.Environ())
	sleeps()
	input()
	files()
	os.Exit(7)
}
