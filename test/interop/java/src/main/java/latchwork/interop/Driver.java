package latchwork.interop;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/** Runs Redisson calls that arrive as JSON lines on stdin, and answers each on stdout. */
public final class Driver {
  /** Redisson's owner is the thread, so each request names the thread that must run it. */
  record Request(long id, String thread, String client, Target target, String method, JsonArray args) {}

  record Reply(long id, Object value, String error) {}

  private static final Gson JSON = new Gson();
  private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
  private static final Map<String, ExecutorService> THREADS = new ConcurrentHashMap<>();
  private static final Map<String, Client> CLIENTS = new ConcurrentHashMap<>();

  public static void main(String[] args) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    input.lines().map(line -> JSON.fromJson(line, Request.class)).forEach(Driver::schedule);
    // Stdin closes when the test run ends or dies, and blocked threads must not outlive it.
    Runtime.getRuntime().halt(0);
  }

  private static void schedule(Request request) {
    THREADS
        .computeIfAbsent(request.thread(), name -> Executors.newSingleThreadExecutor())
        .execute(() -> OUT.println(JSON.toJson(answer(request))));
  }

  private static Reply answer(Request request) {
    try {
      return new Reply(request.id(), run(request), null);
    } catch (InvocationTargetException failure) {
      return new Reply(request.id(), null, failure.getCause().toString());
    } catch (Throwable failure) {
      return new Reply(request.id(), null, failure.toString());
    }
  }

  private static Object run(Request request) throws Exception {
    Client client = CLIENTS.get(request.client());
    return switch (request.method()) {
      case "connect" -> {
        // JSON is valid YAML.
        CLIENTS.put(request.client(), new Client(request.args().get(0).toString()));
        yield null;
      }
      case "owner" -> client.redisson.getId() + ":" + Thread.currentThread().getId();
      case "contend" -> JSON.fromJson(request.args().get(0), Contender.class).run(client, request.target());
      default -> Calls.invoke(client.open(request.target()), request.method(), request.args());
    };
  }
}
