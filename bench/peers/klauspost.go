// klauspost/reedsolomon. bench/contenders/programs.mts describes the protocol.
// Usage: peer POOL [avx2]
package main

import (
	"bufio"
	"errors"
	"fmt"
	"hash/crc32"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
	"unsafe"

	"github.com/klauspost/reedsolomon"
)

const poolStep, page = 4099, 4096

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo()
	for _, module := range info.Deps {
		if module.Path == "github.com/klauspost/reedsolomon" {
			return module.Version + ", built with " + runtime.Version()
		}
	}
	return "unknown"
}

func newCoder(family string, k, m, bytes, threads int) reedsolomon.Encoder {
	options := []reedsolomon.Option{reedsolomon.WithCauchyMatrix(), reedsolomon.WithAutoGoroutines(bytes)}
	if family == "xor" {
		options = append(options, reedsolomon.WithFastOneParityMatrix())
	}
	if len(os.Args) > 2 {
		options = append(options,
			reedsolomon.WithGFNI(false), reedsolomon.WithAVXGFNI(false), reedsolomon.WithAVX512(false))
	}
	runtime.GOMAXPROCS(threads)
	return must(reedsolomon.New(k, m, options...))
}

func prepare(request string, pool []byte) func() error {
	var operation, family string
	var k, m, bytes, lost, stride, offset, threads int
	must(fmt.Sscan(request, &operation, &family, &k, &m, &bytes, &lost, &stride, &offset, &threads))
	coder := newCoder(family, k, m, bytes, threads)

	arena := make([]byte, (k+m+1)*stride+2*page)
	start := offset + int(-uintptr(unsafe.Pointer(&arena[0]))%page)
	buffers := make([][]byte, k+m+1)
	for i := range buffers {
		buffers[i] = arena[start+i*stride:][:bytes:bytes]
		copy(buffers[i], pool[i*poolStep:])
	}
	shards, changes := buffers[:k+m], make([][]byte, k)
	changes[0] = buffers[k+m]
	checksums := make([]uint32, k+m)
	takeChecksums := func() {
		for i, shard := range shards {
			checksums[i] = crc32.Checksum(shard, castagnoli)
		}
	}

	job := map[string]func() error{
		"encode": func() error { return coder.Encode(shards) },
		"checksum": func() error {
			err := coder.Encode(shards)
			takeChecksums()
			return err
		},
		"decode": func() error {
			// An empty shard is a lost one, and is rebuilt in its own memory.
			for i := range lost {
				shards[i] = shards[i][:0]
			}
			return coder.ReconstructData(shards)
		},
		"verify": func() error {
			if !must(coder.Verify(shards)) {
				return errors.New("the parity does not verify")
			}
			return nil
		},
		"update": func() error { return coder.Update(shards, changes) },
	}[operation]

	if operation != "encode" && operation != "checksum" {
		check(coder.Encode(shards))
	}
	for i := range lost {
		clear(shards[i])
	}
	check(job())
	if operation != "checksum" {
		takeChecksums()
	}
	fmt.Println(strings.Trim(fmt.Sprint(checksums), "[]"))
	return job
}

func main() {
	pool := must(os.ReadFile(os.Args[1]))
	var jobs []func() error
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch request, rest, _ := strings.Cut(lines.Text(), " "); request {
		case "version":
			fmt.Println(version())
		case "prepare":
			jobs = append(jobs, prepare(rest, pool))
		case "run":
			var index, calls int
			must(fmt.Sscan(rest, &index, &calls))
			start := time.Now()
			for range calls {
				check(jobs[index]())
			}
			fmt.Println(time.Since(start).Seconds())
		case "clear":
			jobs = nil
			runtime.GC()
			fmt.Println()
		default:
			log.Fatal("cannot follow the request ", request)
		}
	}
}
