import java.io.File;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Takes a folder, the folder of the compiled classes, and jars. It runs {@code Opens} on each jar in a class loader
 * of its own, and then starts a program.
 */
public final class Loaders {
  public static void main(String[] arguments) throws Exception {
    for (int i = 2; i < arguments.length; i++) {
      URL[] path = {new File(arguments[1]).toURI().toURL(), new File(arguments[i]).toURI().toURL()};
      ClassLoader loader = new URLClassLoader(path, ClassLoader.getPlatformClassLoader());
      String[] folder = {Files.createDirectory(Path.of(arguments[0], "copy" + i)).toString()};
      loader.loadClass("Opens").getMethod("main", String[].class).invoke(null, (Object) folder);
    }
    System.exit(new ProcessBuilder("sh", "-c", "echo child | cat").inheritIO().start().waitFor());
  }
}
