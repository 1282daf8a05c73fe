// Runs the printed settings of HikariCP: `java Probe FILE`. See pasted.py.
import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import java.net.URI;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Scanner;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;

public class Probe {
    static Void repeat(Connection connection, String sql, int index) throws SQLException {
        for (int number = 0; number < 20; number++) {
            try (var statement = connection.prepareStatement(sql + " + " + index)) {
                statement.setInt(1, number);
                var rows = statement.executeQuery();
                rows.next();
                if (rows.getInt(1) != number + index) throw new SQLException("got " + rows.getInt(1));
            }
        }
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        var url = URI.create(System.getenv("PROBE_URL"));
        var config = new HikariConfig(arguments[0]);
        var address = url.getHost() + ":" + url.getPort() + url.getPath();
        config.setJdbcUrl("jdbc:postgresql://" + address + "?" + url.getQuery());
        config.setUsername(url.getUserInfo().split(":")[0]);
        config.setPassword(url.getUserInfo().split(":")[1]);
        var pool = new HikariDataSource(config);
        var held = new ArrayList<Connection>();
        var threads = Executors.newCachedThreadPool();
        System.out.println("ok");
        for (var lines = new Scanner(System.in); lines.hasNextLine(); ) {
            var command = lines.nextLine();
            try {
                if (command.equals("checkout")) {
                    held.add(pool.getConnection());
                } else if (command.equals("release")) {
                    while (!held.isEmpty()) held.remove(0).close();
                } else {
                    var tasks = new ArrayList<Callable<Void>>();
                    for (var each : held) tasks.add(() -> repeat(each, command, held.indexOf(each)));
                    for (var task : threads.invokeAll(tasks)) task.get();
                }
                System.out.println("ok");
            } catch (Exception error) {
                System.out.println(error.toString().replace('\n', ' '));
            }
        }
    }
}
