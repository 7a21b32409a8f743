package latchwork.interop;

import com.google.gson.Gson;
import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import java.lang.reflect.Method;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/** Calls a method by name, choosing the overload that fits the JSON arguments. */
final class Calls {
  private static final Gson JSON = new Gson();

  static Object invoke(Object object, String name, JsonArray args) throws ReflectiveOperationException {
    Method method =
        Arrays.stream(object.getClass().getMethods())
            .filter(candidate -> candidate.getName().equals(name) && accepts(candidate, args))
            .findFirst()
            .orElseThrow(() -> new NoSuchMethodException(name + args));
    Class<?>[] types = method.getParameterTypes();
    Object[] values = new Object[types.length];
    Arrays.setAll(values, i -> convert(args.get(i), types[i]));
    return method.invoke(object, values);
  }

  private static boolean accepts(Method method, JsonArray args) {
    Class<?>[] types = method.getParameterTypes();
    return types.length == args.size()
        && IntStream.range(0, types.length).allMatch(i -> fits(args.get(i), types[i]));
  }

  private static boolean fits(JsonElement arg, Class<?> type) {
    if (arg.isJsonArray()) return type == List.class;
    if (arg.isJsonObject()) return type == Duration.class;
    if (arg.getAsJsonPrimitive().isNumber()) return type == int.class || type == long.class;
    return type == String.class || type.isEnum();
  }

  private static Object convert(JsonElement arg, Class<?> type) {
    if (type == Duration.class) return Duration.ofMillis(arg.getAsJsonObject().get("millis").getAsLong());
    return JSON.fromJson(arg, type);
  }
}
