// Package link carries messages and open files between two processes of one machine. A message is a value in JSON, and
// arrives whole or not at all. Either end of a link can itself be sent to another process, which goes on from the next
// message.
package link

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// MaxFiles is the most files that one message may carry. Linux allows 253.
	MaxFiles = 250
	// maxInline is the size of the largest message that is sent as the packet itself. A larger one is written to a file in
	// memory, which is sent as the last file of a packet that holds only inFile.
	maxInline = 16 << 10
	inFile    = "@"
)

// ErrFilesLost says that a message has come without its files, because this process could open no more.
var ErrFilesLost = fmt.Errorf("receiving open files: %w", syscall.EMFILE)

// Link is one end of a connection. Any number of goroutines may send, and one at a time may receive.
type Link struct {
	*net.UnixConn
	packet, control []byte
}

// Pair returns the two ends of a new link. The second is a file, to be given to Open in any process.
func Pair() (*Link, *os.File, error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	far := os.NewFile(uintptr(fds[1]), "link")
	near, err := Open(os.NewFile(uintptr(fds[0]), "link"))
	if err != nil {
		return nil, nil, errors.Join(err, far.Close())
	}
	return near, far, nil
}

// Open makes a Link of one end's file, and closes the file.
func Open(end *os.File) (*Link, error) {
	defer end.Close()
	conn, err := net.FileConn(end)
	if err != nil {
		return nil, err
	}
	unixConn, isUnix := conn.(*net.UnixConn)
	if !isUnix {
		return nil, errors.Join(errors.New("the file is no Unix socket"), conn.Close())
	}
	return &Link{UnixConn: unixConn, packet: make([]byte, maxInline), control: make([]byte, unix.CmsgSpace(4*(MaxFiles+1)))}, nil
}

// Send sends a message with copies of the files, which the caller keeps open until Send returns.
func (l *Link) Send(message any, files ...syscall.Conn) error {
	packet, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(packet) > maxInline {
		file, err := memoryFile(packet)
		if err != nil {
			return err
		}
		defer file.Close()
		packet, files = []byte(inFile), append(files, file)
	}
	var fds []int
	for _, file := range files {
		// File.Fd would put the file into blocking mode, for all processes that have it.
		raw, err := file.SyscallConn()
		if err == nil {
			err = raw.Control(func(fd uintptr) { fds = append(fds, int(fd)) })
		}
		if err != nil {
			return err
		}
	}
	_, _, err = l.WriteMsgUnix(packet, unix.UnixRights(fds...), nil)
	runtime.KeepAlive(files)
	return err
}

func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("message", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "message")
	if _, err := file.Write(content); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Receive decodes the next message, and returns its files, which the caller must close. The error is io.EOF once the
// other end is closed. After ErrFilesLost the link is still usable, and the message has been decoded unless it was large.
func (l *Link) Receive(message any) ([]*os.File, error) {
	size, controlSize, flags, _, err := l.ReadMsgUnix(l.packet, l.control)
	// A reset says that the other end was closed with messages unread. It is reported ahead of the messages that the
	// other end had sent, which are still to be read.
	if errors.Is(err, syscall.ECONNRESET) {
		return l.Receive(message)
	}
	if errors.Is(err, io.EOF) {
		return nil, io.EOF
	} else if err != nil {
		return nil, err
	}
	files := filesIn(l.control[:controlSize])
	packet := l.packet[:size]
	switch {
	case flags&unix.MSG_CTRUNC != 0:
		_ = json.Unmarshal(packet, message) // This fails for a message that was in one of the lost files.
		err = ErrFilesLost
	case string(packet) == inFile && len(files) > 0:
		file := files[len(files)-1]
		defer file.Close()
		files = files[:len(files)-1]
		err = json.NewDecoder(io.NewSectionReader(file, 0, math.MaxInt64)).Decode(message)
	default:
		err = json.Unmarshal(packet, message)
	}
	if err != nil {
		CloseAll(files)
		return nil, err
	}
	return files, nil
}

func filesIn(control []byte) (files []*os.File) {
	// The kernel has written these bytes, and a link is sent no other kind of control message.
	messages, _ := unix.ParseSocketControlMessage(control)
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "received"))
		}
	}
	return files
}

// Interrupt makes the present and all later calls of Receive fail with os.ErrDeadlineExceeded. No message is lost.
func (l *Link) Interrupt() {
	_ = l.SetReadDeadline(time.Now()) // This fails only on a closed link, from which nothing is received either.
}

// CloseAll closes received files. Nothing was written to them, so closing cannot lose anything.
func CloseAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
