import com.google.common.hash.BloomFilter;
import com.google.common.hash.Funnel;
import com.google.common.hash.Funnels;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;

/**
 * Takes groups of arguments. "write FUNNEL KEYS RATE OUT" makes a filter, "add FUNNEL KEYS IN OUT"
 * adds keys to one, and "count FUNNEL KEYS IN -" prints how many keys pass.
 */
public class Guava {
  public static void main(String[] all) throws Exception {
    for (int at = 0; at < all.length; at += 5) {
      List<String> job = List.of(all).subList(at, at + 5);
      switch (job.get(1)) {
        case "int": run(job, Funnels.integerFunnel(), Integer::valueOf); break;
        case "long": run(job, Funnels.longFunnel(), Long::valueOf); break;
        case "bytes": run(job, Funnels.byteArrayFunnel(), key -> key.getBytes(StandardCharsets.UTF_8)); break;
        default: run(job, Funnels.stringFunnel(StandardCharsets.UTF_8), key -> key);
      }
    }
  }

  static <T> void run(List<String> job, Funnel<? super T> funnel, Function<String, T> parse) throws Exception {
    List<String> keys = Files.readAllLines(Path.of(job.get(2)));
    BloomFilter<T> filter = job.get(0).equals("write")
        ? BloomFilter.create(funnel, keys.size(), Double.parseDouble(job.get(3)))
        : BloomFilter.readFrom(Files.newInputStream(Path.of(job.get(3))), funnel);
    if (job.get(0).equals("count")) {
      System.out.println(keys.stream().map(parse).filter(filter::mightContain).count());
      return;
    }
    keys.stream().map(parse).forEach(filter::put);
    try (var out = Files.newOutputStream(Path.of(job.get(4)))) {
      filter.writeTo(out);
    }
  }
}
