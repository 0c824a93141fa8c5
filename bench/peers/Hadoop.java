// Hadoop's Java coders. bench/contenders/programs.mts describes the protocol.
// Usage: java Hadoop.java POOL

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Scanner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32C;
import org.apache.hadoop.io.erasurecode.ErasureCoderOptions;
import org.apache.hadoop.io.erasurecode.rawcoder.RSRawErasureCoderFactory;
import org.apache.hadoop.io.erasurecode.rawcoder.XORRawErasureCoderFactory;
import org.apache.hadoop.util.VersionInfo;

public class Hadoop {
  static final int POOL_STEP = 4099;

  interface Job {
    void run() throws IOException;
  }

  static void takeChecksums(byte[][] shards, long[] checksums) {
    for (int i = 0; i < shards.length; i++) {
      var crc = new CRC32C();
      crc.update(shards[i]);
      checksums[i] = crc.getValue();
    }
  }

  // The coders are fastest on byte arrays, which the JVM places, so the layout is ignored.
  static Job prepare(Scanner request, byte[] pool) throws IOException {
    String operation = request.next(), family = request.next();
    int k = request.nextInt(), m = request.nextInt(), bytes = request.nextInt(), lost = request.nextInt();
    request.nextLine();
    var factory = family.equals("xor") ? new XORRawErasureCoderFactory() : new RSRawErasureCoderFactory();
    var options = new ErasureCoderOptions(k, m);
    var encoder = factory.createEncoder(options);
    var decoder = factory.createDecoder(options);

    var shards = new byte[k + m][];
    Arrays.setAll(shards, i -> Arrays.copyOfRange(pool, i * POOL_STEP, i * POOL_STEP + bytes));
    byte[][] data = Arrays.copyOf(shards, k), parity = Arrays.copyOfRange(shards, k, k + m);
    var checksums = new long[k + m];

    Job job = () -> encoder.encode(data, parity);
    if (operation.equals("checksum")) {
      job = () -> {
        encoder.encode(data, parity);
        takeChecksums(shards, checksums);
      };
    } else if (operation.equals("decode")) {
      job.run();
      byte[][] inputs = shards.clone(), outputs = Arrays.copyOf(shards, lost);
      Arrays.fill(inputs, 0, lost, null);
      for (byte[] output : outputs) Arrays.fill(output, (byte) 0);
      int[] wanted = IntStream.range(0, lost).toArray();
      job = () -> decoder.decode(inputs, wanted, outputs);
    }

    job.run();
    if (!operation.equals("checksum")) takeChecksums(shards, checksums);
    System.out.println(Arrays.stream(checksums).mapToObj(Long::toString).collect(Collectors.joining(" ")));
    return job;
  }

  public static void main(String[] args) throws IOException {
    byte[] pool = Files.readAllBytes(Path.of(args[0]));
    List<Job> jobs = new ArrayList<>();
    for (var requests = new Scanner(System.in); requests.hasNext();) {
      String request = requests.next();
      if (request.equals("version")) {
        System.out.println(VersionInfo.getVersion() + ", its Java coders on Java " + Runtime.version().feature());
      } else if (request.equals("prepare")) {
        jobs.add(prepare(requests, pool));
      } else if (request.equals("run")) {
        Job job = jobs.get(requests.nextInt());
        int calls = requests.nextInt();
        long start = System.nanoTime();
        for (int call = 0; call < calls; call++) job.run();
        System.out.println((System.nanoTime() - start) / 1e9);
      } else if (request.equals("clear")) {
        jobs.clear();
        System.out.println();
      } else {
        throw new IllegalArgumentException("cannot follow the request " + request);
      }
    }
  }
}
